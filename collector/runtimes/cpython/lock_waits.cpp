// A thread that finds the interpreter's lock taken waits on a condition, 5 ms at a time. The probes
// stand around that wait, so a lock that is free costs nothing.
#include <map>

#include "binary/code/getters.h"
#include "runtimes/cpython/stacks.h"

namespace hookline::cpython {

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
        const Value first_argument = MachineState{image}.argument(0);
        if (!ends.emplace(after.address(),
                          function->state_before(after.address()).locate(first_argument))
                 .second)
          continue;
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
