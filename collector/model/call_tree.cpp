#include "model/call_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace hookline {
namespace {

// The paths that each path calls, side by side in one array.
class Callees {
 public:
  explicit Callees(const std::vector<CallPath>& paths)
      : starts_(paths.size() + 3), callees_(paths.size()) {
    for (const CallPath& path : paths) ++starts_.at(slot_of(path.caller) + 2);
    for (size_t slot = 1; slot < starts_.size(); ++slot) starts_[slot] += starts_[slot - 1];
    for (std::uint32_t path = 0; path < paths.size(); ++path)
      callees_[starts_[slot_of(paths[path].caller) + 1]++] = path;
  }

  [[nodiscard]] std::span<const std::uint32_t> of(std::uint32_t caller) const {
    const size_t slot = slot_of(caller);
    return std::span{callees_}.subspan(starts_[slot], starts_[slot + 1] - starts_[slot]);
  }

 private:
  static size_t slot_of(std::uint32_t caller) {
    return caller == CallPath::no_caller ? 0 : size_t{caller} + 1;
  }

  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> callees_;
};

// Returns the number that each of `names` has in `distinct`.
std::vector<std::uint32_t> number_names(const std::vector<std::string>& names,
                                        std::vector<std::string>& distinct) {
  std::vector<std::uint32_t> order(names.size());
  for (std::uint32_t at = 0; at < order.size(); ++at) order[at] = at;
  std::ranges::sort(
      order, {}, [&names](std::uint32_t at) -> auto& { return names[at]; });
  std::vector<std::uint32_t> numbers(names.size());
  for (const std::uint32_t at : order) {
    if (distinct.empty() || distinct.back() != names[at]) distinct.push_back(names[at]);
    numbers[at] = static_cast<std::uint32_t>(distinct.size() - 1);
  }
  return numbers;
}

}  // namespace

std::string method_name(const Row& row) {
  std::string all;
  for (const auto& [label, value] : row.labels) {
    if (label == "method") return value;
    if (label == "overflow") return overflow_method;
    all.append(all.empty() ? "" : " ").append(value);
  }
  return all;
}

CallTree merge_equal_paths(const CallTree& tree) {
  CallTree merged;
  const std::vector<std::uint32_t> numbers = number_names(tree.methods, merged.methods);
  const Callees callees{tree.paths};

  // A stack, on which equal paths lie together.
  struct Waiting {
    std::uint32_t caller;  // in `merged`
    std::uint32_t method;
    std::uint32_t path;
  };
  std::vector<Waiting> waiting;
  std::vector<std::uint32_t> equal{CallPath::no_caller};
  for (std::uint32_t caller = CallPath::no_caller;;) {
    const auto first_new = std::ssize(waiting);
    for (const std::uint32_t path : equal) {
      for (const std::uint32_t callee : callees.of(path))
        waiting.push_back({caller, numbers.at(tree.paths[callee].method), callee});
    }
    std::ranges::sort(waiting.begin() + first_new, waiting.end(), std::greater{}, &Waiting::method);
    if (waiting.empty()) return merged;

    caller = static_cast<std::uint32_t>(merged.paths.size());
    CallPath& sum =
        merged.paths.emplace_back(CallPath{waiting.back().caller, waiting.back().method});
    for (equal.clear(); !waiting.empty() && waiting.back().caller == sum.caller &&
                        waiting.back().method == sum.method;
         waiting.pop_back()) {
      const CallPath& path = tree.paths[equal.emplace_back(waiting.back().path)];
      sum.calls = capped_sum(sum.calls, path.calls);
      sum.self_ns = capped_sum(sum.self_ns, path.self_ns);
    }
  }
}

std::uint64_t count_cut_calls(const CallTree& tree) {
  std::uint64_t calls = tree.stated_cut_calls;
  std::vector<bool> is_cut;
  for (const CallPath& path : tree.paths) {
    is_cut.push_back(path.caller == CallPath::no_caller
                         ? tree.methods.at(path.method) == CallTree::cut
                         : is_cut.at(path.caller));
    if (is_cut.back()) calls = capped_sum(calls, path.calls);
  }
  return calls;
}

std::string process_frame(const ProcessReport& process) {
  return fmt::format("{} (pid {}, {})", process.command, process.pid, process.runtime);
}

bool several_have_paths(const Snapshot& snapshot) {
  return std::ranges::count_if(snapshot.processes, [](const ProcessReport& process) {
           return !process.calls.paths.empty();
         }) > 1;
}

}  // namespace hookline
