#include "outputs/profiles/folded.h"

#include <fmt/format.h>

#include "base/text.h"
#include "model/call_tree.h"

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

void write_lines(const CallTree& tree, std::string stack, const Sink& sink) {
  constexpr size_t piece_size = 1 << 20;
  const size_t root_end = stack.size();
  std::vector<size_t> ends;
  std::string lines;
  for (const CallPath& path : tree.paths) {
    stack.resize(path.caller == CallPath::no_caller ? root_end : ends[path.caller]);
    stack.append(stack.empty() ? "" : ";").append(tree.methods[path.method]);
    ends.push_back(stack.size());
    if (path.calls == 0 && path.self_ns == 0) continue;
    lines.append(stack).append(1, ' ').append(fmt::format_int{path.self_ns}.c_str()) += '\n';
    if (lines.size() < piece_size) continue;
    sink(lines);
    lines.clear();
  }
  sink(lines);
}

}  // namespace

void write_folded(const Snapshot& snapshot, const Sink& sink) {
  const bool names_processes = several_have_paths(snapshot);
  for (const ProcessReport& process : snapshot.processes) {
    CallTree tree = merge_equal_paths(process.calls);
    for (std::string& method : tree.methods) method = folded_frame(method);
    write_lines(tree, names_processes ? folded_frame(process_frame(process)) : "", sink);
  }
}

}  // namespace hookline
