// V8's tracer marks the start and the end of each pause, and --trace-gc prints the time between.
// Each worker thread has a heap of its own, and collects on its own thread.
#include <algorithm>

#include "binary/code/getters.h"
#include "runtimes/node/functions.h"

namespace hookline::node {
namespace {

constexpr Wanted end_of_pause{"GCTracer::StopObservablePause",
                              "_ZN2v88internal8GCTracer19StopObservablePauseE*",
                              "V8.GC_HEAP_DUMP_STATISTICS"};
constexpr std::string_view start_of_pause = "_ZN2v88internal8GCTracer20StartObservablePauseE*";
constexpr std::string_view collector = "_ZN2v88internal4Heap24PerformGarbageCollectionE*";
constexpr std::string_view end_of_safepoint = "_ZN2v88internal8GCTracer15StopInSafepointE*";

// The calls of the one function that brackets a collection.
std::vector<Call> calls_around(CodeFile& code, const Function& end) {
  return code.only(code.users_of(code.ways_to(end.entry())), "Heap::CollectGarbage").calls();
}

// It is the first that is given a fresh reading of the clock, and it only keeps that.
const Function& find_start(CodeFile& code, const Function& end) {
  if (code.symbols().find(start_of_pause)) return code.named_function(start_of_pause);
  const std::vector<Call> calls = calls_around(code, end);
  const Value time = MachineState{code.image()}.argument(1);
  for (size_t at = 1; at < calls.size(); ++at) {
    const std::optional<Address> callee = calls[at].callee.number();
    if (!callee || calls[at].before.argument(1) != Value::produced_by(calls[at - 1].address))
      continue;
    if (std::ranges::count(summarise(code.image(), *callee).accesses, time, &Access::stored) == 1)
      return code.function_at(*callee);
    break;
  }
  throw NotFound{"its GCTracer::StartObservablePause was not found"};
}

const Function& find_collector(CodeFile& code, const Function& end) {
  if (code.symbols().find(collector)) return code.named_function(collector);
  const std::vector<Call> calls = calls_around(code, end);
  Functions found = code.users_of(code.image().find_bytes("V8.GC_HEAP_EMBEDDER_TRACING_EPILOGUE"));
  std::erase_if(found, [&calls](const Function* function) {
    return std::ranges::count(calls, Value::of_number(function->entry()), &Call::callee) == 0;
  });
  return code.only(found, "Heap::PerformGarbageCollection");
}

// Where the tracer keeps the size of the heap after a collection. StopInSafepoint stores it first.
std::uint64_t find_size_in_tracer(CodeFile& code, int major) {
  if (!code.symbols().find(end_of_safepoint)) {
    require_known(major);
    return major >= 24 ? 72 : throw NotFound{"its GCTracer::StopInSafepoint was not found"};
  }
  const Function& function = code.named_function(end_of_safepoint);
  const Value measure =
      Value::of_number(code.symbols().named("_ZN2v88internal4Heap13SizeOfObjectsEv").address);
  for (const auto& [callee, address] : find_stored_results(function)) {
    const auto offset = address.distance_from(MachineState{code.image()}.argument(0));
    if (callee == measure && offset) return *offset;
  }
  throw NotFound{"the place where its tracer keeps the heap's size was not found"};
}

}  // namespace

void find_collections(Finder& finder, int major) {
  CodeFile& code = finder.code();
  const std::string place_of_end = fmt::format("the start of {}", end_of_pause.title);
  const Function* end = nullptr;
  const bool has_end = finder.attempt({"pause", "collection", "heap", "limit"}, [&] {
    end = &find_function(finder, end_of_pause);
    finder.add("pause_end", place_of_end, Spot::at_entry(*end));
  });
  if (!has_end) return;
  finder.attempt({"pause"}, [&] {
    finder.add("pause", "the start of GCTracer::StartObservablePause",
               Spot::at_entry(find_start(code, *end)));
  });
  finder.attempt({"collection"}, [&] {
    require_known(major);
    const Spot spot = Spot::at_entry(find_collector(code, *end));
    finder.add("collection", "the start of Heap::PerformGarbageCollection", spot,
               [&](Recipe& recipe) {
                 recipe.finish({recipe.mask(recipe.get(spot.argument(1)), UINT8_MAX),
                                recipe.mask(recipe.get(spot.argument(2)), UINT8_MAX)});
               });
  });
  finder.attempt({"heap"}, [&] {
    const std::uint64_t size = find_size_in_tracer(code, major);
    const Spot spot = Spot::at_entry(*end);
    finder.add("heap", place_of_end, spot, [&](Recipe& recipe) {
      recipe.finish({recipe.get(spot.argument(0).plus(size).read())});
    });
  });
  finder.attempt({"limit"}, [&] {
    require_known(major);
    const Spot spot = Spot::at_entry(*end);
    // The tracer begins with a pointer to its heap.
    const Value limit = find_old_generation_limit(code, spot.argument(0).read());
    finder.add("limit", place_of_end, spot,
               [&](Recipe& recipe) { recipe.finish({recipe.get(limit)}); });
  });
}

}  // namespace hookline::node
