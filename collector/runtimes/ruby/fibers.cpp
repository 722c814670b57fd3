// Every switch between fibers is a call of coroutine_transfer(current, target). Each argument is a
// fiber's context, whose address serves as the fiber's number. The function itself is written in
// assembly and has no recorded size, so the probes stand at its calls.
#include <algorithm>

#include "binary/code/getters.h"
#include "runtimes/ruby/functions.h"

namespace hookline::ruby {
namespace {

constexpr std::string_view transfer_function = "coroutine_transfer";

// Where Ruby has no assembly for the machine, a context is a ucontext_t.
bool context_begins_with_stack_pointer(const Image& image, Address transfer) {
  const MachineState start{image};
  return std::ranges::any_of(summarise(image, transfer).accesses, [&](const Access& access) {
    return access.address == start.argument(0) && access.stored &&
           access.stored->distance_from(start.stack());
  });
}

// Ruby frees a suspended fiber without unwinding it, and a later one gets its address. The general
// registers on a new fiber's stack are all zero, which those of a suspended one never are.
void skip_unless_new(Recipe& recipe, const Term& context, Machine machine) {
  const auto [first, count] = machine == Machine::arm64 ? std::pair{8U, 10U} : std::pair{0U, 6U};
  const Term stack = recipe.read(context);
  for (std::uint64_t word = first; word < first + count; ++word)
    recipe.skip_if(recipe.read(stack + word * sizeof(Address)) != 0);
}

}  // namespace

std::vector<Address> find_ways_to_transfer(Finder& finder) {
  if (finder.usdt_sites("ruby:method__entry").empty()) return {};
  return finder.code().ways_to(finder.symbols().exported(transfer_function));
}

void find_fibers(Finder& finder, std::span<const Address> ways_to_transfer) {
  const Address transfer = finder.symbols().exported(transfer_function);
  const bool knows_context = context_begins_with_stack_pointer(finder.image(), transfer);
  size_t calls = 0;
  for (const Function* function : finder.code().users_of(ways_to_transfer)) {
    for (const Call& call : function->calls()) {
      if (call.callee != Value::of_number(transfer)) continue;
      ++calls;
      const Spot spot = Spot::at(*function, call.address);
      finder.add("switch", "a call of coroutine_transfer", spot, [&](Recipe& recipe) {
        recipe.finish({recipe.get(spot.argument(1)), recipe.get(spot.argument(0))});
      });
      if (!knows_context) continue;
      finder.add("fiber", "a call of coroutine_transfer", spot, [&](Recipe& recipe) {
        const Term target = recipe.get(spot.argument(1));
        skip_unless_new(recipe, target, finder.image().machine());
        recipe.finish({target});
      });
    }
  }
  if (calls == 0) throw NotFound{"its calls of coroutine_transfer were not found"};
}

}  // namespace hookline::ruby
