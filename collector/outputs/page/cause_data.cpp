#include "outputs/page/cause_data.h"

#include "model/gauges.h"

namespace hookline {
namespace {

PageJson frames_data(const Frames& frames, TextTable& texts) {
  return column(frames, [&texts](const std::string& frame) { return texts.number(frame); });
}

PageJson stacks_data(std::vector<CountedStack> stacks, TextTable& texts) {
  consolidate(stacks);
  return column(stacks, [&texts](const CountedStack& stack) {
    return PageJson{{"count", stack.count},
                    {"total", or_null(stack.total_ns)},
                    {"frames", frames_data(stack.frames, texts)}};
  });
}

PageJson slow_pause_data(const SlowPause& pause, TextTable& texts) {
  return {{"kind", name_of(pause.event)},
          {"at", pause.at_ns},
          {"took", pause.duration_ns},
          {"cause", printable(pause.cause)},
          {"verdict", words_of(pause.verdict).name},
          {"toSafepoint", or_null(pause.to_safepoint_ns)},
          {"cpu", or_null(pause.cpu_ns)},
          {"runQueue", or_null(pause.run_queue_ns)},
          {"majorFaults", or_null(pause.major_faults)},
          {"throttled", or_null(pause.throttled)},
          {"frames", frames_data(pause.stack, texts)}};
}

PageJson history_data(const LevelHistory& history) {
  return {{"sinceLast", steps_column(history.slices, &LevelSlice::at_ns)},
          {"low", column(history.slices, &LevelSlice::low)},
          {"spread",
           column(history.slices, [](const LevelSlice& slice) { return slice.high - slice.low; })}};
}

}  // namespace

PageJson verdict_words_data() {
  return column(pause_verdicts, [](const VerdictWords& words) {
    return PageJson{{"name", words.name}, {"meaning", words.meaning}};
  });
}

PageJson slow_pauses_data(const SlowPauses& pauses, TextTable& texts) {
  if (!pauses.are_judged && pauses.longest.empty()) return nullptr;
  return {{"longest",
           column(pauses.longest,
                  [&texts](const SlowPause& pause) { return slow_pause_data(pause, texts); })},
          {"counts", column(pauses.totals, &VerdictTotal::count)},
          {"totals", column(pauses.totals, &VerdictTotal::total_ns)}};
}

PageJson memory_data(const ProcessReport& process) {
  const MemoryUse& memory = process.memory;
  const Gauge* limit = find_whole(process.gauges, heap_limit_bytes);
  const Gauge* kept = find_whole(process.gauges, heap_after_gc_bytes);
  return {{"heap", history_data(memory.heap_after_gc)},
          {"isUpperBound", kept != nullptr && kept->is_upper_bound},
          {"resident", history_data(memory.resident)},
          {"heapLimit", limit != nullptr && limit->last > 0 ? PageJson(limit->last) : PageJson{}},
          {"cgroupLimit", or_null(memory.cgroup_limit_bytes)},
          {"killedAt",
           memory.was_killed ? ns_or_null(process.since_seconds + process.seconds) : PageJson{}}};
}

// The paths are in depth-first order, so a path's depth tells its caller.
PageJson tree_data(const CallTree& tree, TextTable& texts) {
  std::vector<std::uint32_t> depths;
  depths.reserve(tree.paths.size());
  for (const CallPath& path : tree.paths)
    depths.push_back(path.caller == CallPath::no_caller ? 0 : depths[path.caller] + 1);
  return {{"depth", depths},
          {"names", frames_data(tree.methods, texts)},
          {"method", column(tree.paths, &CallPath::method)},
          {"count", column(tree.paths, &CallPath::calls)},
          {"self", column(tree.paths, &CallPath::self_ns)}};
}

PageJson stack_trees_data(const Snapshot& snapshot, const std::vector<StackSet>& sets, size_t place,
                          TextTable& texts) {
  PageJson trees = PageJson::object();
  for (const StackSet& set : sets) {
    PageJson tree = tree_data(set.trees[place], texts);
    tree["events"] = count_stack_events(snapshot.processes[place], set.names.kind);
    trees[set.names.count] = std::move(tree);
  }
  return trees;
}

PageJson row_stacks_data(const std::vector<Row>& rows, TextTable& texts) {
  PageJson entries = PageJson::array();
  for (size_t at = 0; at < rows.size(); ++at) {
    const Row& row = rows[at];
    if (row.stacks.empty() && row.holders.empty()) continue;
    entries.push_back({{"row", at},
                       {"stacks", stacks_data(row.stacks, texts)},
                       {"holders", stacks_data(row.holders, texts)}});
  }
  return entries;
}

}  // namespace hookline
