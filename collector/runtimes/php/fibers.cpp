#include "runtimes/php/fibers.h"

#include <algorithm>

namespace hookline::php {
namespace {

// zend_fiber_switch_context(transfer) finds the next context in the transfer's first word, and puts
// the present one there before it jumps. Its start would be too early for the probe: after a fatal
// error, it first ends the calls of the fiber that it leaves.
void add_switches(Finder& finder) {
  const Function& function = finder.code().exported_function("zend_fiber_switch_context");
  const Value next_context = MachineState{finder.image()}.argument(0).read();
  std::vector<Call> jumps = function.calls();
  // The jump is given the next context's first word, and the transfer.
  std::erase_if(jumps, [&](const Call& call) {
    return call.before.argument(0) != next_context.read() ||
           call.before.argument(1) != next_context.source();
  });
  if (jumps.empty()) throw NotFound{"the place where it jumps to another fiber was not found"};
  for (const Call& jump : jumps) {
    const std::optional<Value> next = jump.before.locate(next_context);
    if (!next || next->read_count != 0) throw NotFound{"its next fiber is not at hand at the jump"};
    const Spot spot = Spot::at(function, jump.address);
    finder.add("switch", "zend_fiber_switch_context", spot, [&](Recipe& recipe) {
      recipe.finish({recipe.get(spot.translate(*next)), recipe.get(spot.argument(1).read())});
    });
  }
}

}  // namespace

void find_fibers(Finder& finder) {
  if (finder.usdt_sites("php:function__entry").empty() ||
      !finder.symbols().find_export("zend_ce_fiber"))
    return;
  add_switches(finder);
  // After a fatal error PHP frees its fibers without unwinding them, and a server goes on.
  const Spot start = Spot::at_entry(finder.code().exported_function("zend_fiber_init_context"));
  finder.add("fiber", "the start of zend_fiber_init_context", start,
             [&](Recipe& recipe) { recipe.finish({recipe.get(start.argument(0))}); });
}

}  // namespace hookline::php
