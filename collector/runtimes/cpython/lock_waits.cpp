// A thread that finds the interpreter's lock taken waits on a condition, 5 ms at a time. The probes
// stand around that wait, so a lock that is free costs nothing.
#include <map>
#include <set>

#include "binary/code/getters.h"
#include "runtimes/cpython/stacks.h"

namespace hookline::cpython {
namespace {

// The values at that address, by one way to it. The analysis of the whole function takes a call
// that never returns to run on into the code after it, and so loses values that are still there.
// Such code is reached by a jump too, which is how this leaves it out.
std::optional<MachineState> state_by_one_way(const Function& function, Address address) {
  std::set<Address> seen;
  std::vector<std::pair<Address, MachineState>> ways{
      {function.entry(), MachineState{function.image()}}};
  while (!ways.empty()) {
    auto [start, state] = std::move(ways.back());
    ways.pop_back();
    for (const Instruction* each = function.at(start);
         each != nullptr && seen.insert(each->address).second; each = function.at(each->next())) {
      if (each->address == address) return state;
      if (const std::optional<Address> target = each->destination()) {
        function.image().charge_memory(sizeof state);
        ways.emplace_back(*target, state);
      }
      if (!each->may_fall_through() ||
          (each->flow == Instruction::Flow::call && function.is_jumped_to(each->next())))
        break;
      state.apply(*each);
    }
  }
  return std::nullopt;
}

// take_gil is given the state of the waiting thread. From 3.11 that can also be found without it.
std::optional<Value> find_first_argument(const Function& function, const Layout& layout,
                                         Address address) {
  const Value argument = MachineState{function.image()}.argument(0);
  const std::optional<MachineState> state =
      layout.minor() >= 11 ? function.state_before(address) : state_by_one_way(function, address);
  return state ? state->locate(argument) : std::nullopt;
}

}  // namespace

void find_lock_waits(Finder& finder, const Layout& layout, const Anchors& anchors) {
  constexpr std::string_view timed_wait = "pthread_cond_timedwait";
  const Image& image = finder.image();
  const auto starts_wait = [&, state = MachineState{image}](const Instruction& instruction) {
    return instruction.flow == Instruction::Flow::call &&
           calls_import(image, callee_of(image, instruction, state), timed_wait);
  };
  finder.attempt({"lock_wait"}, [&] {
    if (layout.is_free_threaded()) throw NotFound{"a free-threaded Python has no such lock"};
    static_cast<void>(layout.minor());
    std::map<Address, std::optional<Value>>
        ends;  // with the waiting thread's state, if it is at hand
    const std::vector<Address> places = finder.code().places_with(anchors.lock);
    for (const Function* function : finder.code().owners_or_pieces(places, starts_wait)) {
      for (const Call& call : function->calls()) {
        if (!calls_import(image, call.callee, timed_wait)) continue;
        const Spot before = Spot::at(*function, call.address);
        finder.add("lock_wait", "the wait in take_gil", before, [&](Recipe& recipe) {
          recipe.keep_note(wait_note, {recipe.get(before.argument(0)),
                                       finder.wants_stacks() ? recipe.now() : Term{0}});
          recipe.finish();
        });
        const Spot after = Spot::from(*function, instruction_after(*function, call.address));
        if (!ends.try_emplace(after.address()).second) continue;
        if (finder.wants_stacks())
          ends[after.address()] = find_first_argument(*function, layout, after.address());
        // The thread has the condition's mutex again, so it takes the lock if that is free now.
        finder.add("lock_wait_end", "the end of the wait in take_gil", after, [](Recipe& recipe) {
          const Recipe::Note wait = recipe.take_note(wait_note);
          recipe.skip_if(wait.was_there == 0);
          recipe.skip_if(recipe.read(wait.words[0] - locked_before_condition, 4) != 0);
          recipe.finish();
        });
      }
    }
    if (ends.empty()) throw NotFound{"the wait in its take_gil was not found"};
    add_stacks_of_lock(finder, layout, ends);
  });
}

}  // namespace hookline::cpython
