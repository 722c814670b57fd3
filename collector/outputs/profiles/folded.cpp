#include "outputs/profiles/folded.h"

#include <fmt/format.h>

#include "base/text.h"
#include "model/call_tree.h"
#include "outputs/profiles/event_stacks.h"

namespace hookline {
namespace {

// The format has no quoting, so its separator is spelled out as a control is.
std::string folded_frame(std::string_view name) {
  std::string frame;
  for (const char byte : printable(name)) {
    if (byte == ';') {
      frame += "\\x3b";
    } else {
      frame += byte;
    }
  }
  return frame.empty() ? "\"\"" : frame;
}

struct FoldedWeight {
  std::uint64_t CallPath::*figure = &CallPath::self_ns;
  bool is_frame = false;  // the figure is written as a frame, and the line weighs nothing
};

// `stack` holds the frames that stand before every path.
void write_lines(CallTree tree, std::string stack, FoldedWeight weight, const Sink& sink) {
  for (std::string& method : tree.methods) method = folded_frame(method);
  constexpr size_t piece_size = 1 << 20;
  const size_t root_end = stack.size();
  std::vector<size_t> ends;
  std::string lines;
  for (const CallPath& path : tree.paths) {
    stack.resize(path.caller == CallPath::no_caller ? root_end : ends[path.caller]);
    stack.append(stack.empty() ? "" : ";").append(tree.methods[path.method]);
    ends.push_back(stack.size());
    if (path.calls == 0 && path.self_ns == 0) continue;
    lines.append(stack)
        .append(weight.is_frame ? ";[" : " ")
        .append(fmt::format_int{path.*weight.figure}.c_str())
        .append(weight.is_frame ? "] 0\n" : "\n");
    if (lines.size() < piece_size) continue;
    sink(lines);
    lines.clear();
  }
  sink(lines);
}

void write_stack_lines(const Snapshot& snapshot, const StackSet& set, const Sink& sink) {
  const std::string measure = fmt::format("[{}]", set.is_timed ? set.names.time : set.names.count);
  const FoldedWeight weight{set.is_timed ? &CallPath::self_ns : &CallPath::calls,
                            has_call_paths(snapshot)};
  const bool names_processes = is_of_several(set);
  for (size_t at = 0; at < set.trees.size(); ++at) {
    const std::string process = ';' + folded_frame(process_frame(snapshot.processes[at]));
    write_lines(set.trees[at], names_processes ? measure + process : measure, weight, sink);
  }
}

}  // namespace

void write_folded(const Snapshot& snapshot, const Sink& sink) {
  const bool names_processes = several_have_paths(snapshot);
  for (const ProcessReport& process : snapshot.processes) {
    write_lines(merge_equal_paths(process.calls),
                names_processes ? folded_frame(process_frame(process)) : "", {}, sink);
  }
  for (const StackSet& set : find_stack_sets(snapshot)) write_stack_lines(snapshot, set, sink);
}

}  // namespace hookline
