#include "outputs/profiles/event_stacks.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "model/call_tree.h"
#include "model/collections.h"

namespace hookline {
namespace {

bool is_of_kind(const Row& row, StackKind kind) {
  switch (kind) {
    case StackKind::exception: return row.kind() == EventKind::exception;
    case StackKind::explicit_collection: return is_explicit_collection(row);
    case StackKind::lock_wait:
    case StackKind::lock_holder: return row.kind() == EventKind::lock_wait;
    default: return false;
  }
}

std::string event_frame(const Row& row, StackKind kind) {
  std::string words = kind == StackKind::lock_holder ? "holding the lock" : row.name;
  for (const auto& [label, value] : row.labels) {
    if (label == "overflow") {
      words += " overflow";
    } else if (label != "collector") {
      words += ' ' + value;
    }
  }
  return '[' + words + ']';
}

class StackTreeBuilder {
 public:
  void add(const CountedStack& stack, const std::string& last_frame) {
    if (stack.count == 0) return;
    std::uint32_t caller = CallPath::no_caller;
    for (size_t at = stack.frames.size(); at-- > 0;) caller = add_path(caller, stack.frames[at]);
    add_path(caller, last_frame);
    tree_.paths.back().calls = stack.count;
    tree_.paths.back().self_ns = stack.total_ns.value_or(0);
  }

  [[nodiscard]] CallTree merged() const { return merge_equal_paths(tree_); }

 private:
  std::uint32_t add_path(std::uint32_t caller, const std::string& frame) {
    const auto [entry, is_new] =
        numbers_.try_emplace(frame, static_cast<std::uint32_t>(numbers_.size()));
    if (is_new) tree_.methods.push_back(frame);
    tree_.paths.push_back({caller, entry->second});
    return static_cast<std::uint32_t>(tree_.paths.size() - 1);
  }

  CallTree tree_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
};

CallTree stack_tree(const ProcessReport& process, StackKind kind) {
  StackTreeBuilder builder;
  if (kind == StackKind::slow_pause) {
    for (const SlowPause& pause : process.slow_pauses.longest) {
      if (pause.stack.empty()) continue;
      builder.add({1, pause.stack, pause.duration_ns},
                  fmt::format("[{} {}]", name_of(pause.event), words_of(pause.verdict).name));
    }
  }
  for (const Row& row : process.rows) {
    const auto& stacks = kind == StackKind::lock_holder ? row.holders : row.stacks;
    if (stacks.empty() || !is_of_kind(row, kind)) continue;
    const std::string last_frame = event_frame(row, kind);
    for (const CountedStack& stack : stacks) builder.add(stack, last_frame);
  }
  return builder.merged();
}

}  // namespace

std::uint64_t count_stack_events(const ProcessReport& process, StackKind kind) {
  if (kind == StackKind::slow_pause) return process.slow_pauses.total().count;
  std::uint64_t count = 0;
  for (const Row& row : process.rows) {
    if (is_of_kind(row, kind)) count = capped_sum(count, row.count);
  }
  return count;
}

std::vector<StackSet> find_stack_sets(const Snapshot& snapshot) {
  std::vector<StackSet> sets;
  for (const StackKindNames& names : stack_kinds) {
    StackSet set{names};
    bool has_stacks = false;
    for (const ProcessReport& process : snapshot.processes) {
      const CallTree& tree = set.trees.emplace_back(stack_tree(process, names.kind));
      has_stacks = has_stacks || !tree.paths.empty();
      if (names.time != nullptr && std::ranges::any_of(tree.paths, &CallPath::self_ns))
        set.is_timed = true;
    }
    if (has_stacks) sets.push_back(std::move(set));
  }
  return sets;
}

bool is_of_several(const StackSet& set) {
  return std::ranges::count_if(set.trees,
                               [](const CallTree& tree) { return !tree.paths.empty(); }) > 1;
}

bool has_call_paths(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.processes, [](const ProcessReport& process) {
    return !process.calls.paths.empty();
  });
}

}  // namespace hookline
