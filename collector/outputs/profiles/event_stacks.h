// The stacks that --stacks records, sorted into kinds. Each kind is a tree of its own, with its own
// measure, so that no output adds it to another kind or to the time in methods.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

enum class StackKind : std::uint8_t {
  exception,
  explicit_collection,
  lock_wait,
  lock_holder,
  slow_pause
};

struct StackKindNames {
  StackKind kind;
  const char* count;  // of the measure that counts its events
  const char* time;   // of the measure that adds up their times; null if they take none
};

inline constexpr std::array<StackKindNames, 5> stack_kinds{{
    {StackKind::exception, "exceptions", nullptr},
    {StackKind::explicit_collection, "explicit_collections", nullptr},
    {StackKind::lock_wait, "lock_waits", "lock_wait_time"},
    {StackKind::lock_holder, "lock_holders", "lock_holder_time"},
    {StackKind::slow_pause, "slow_pauses", "slow_pause_time"},
}};

// The events of that kind, whether or not their stacks were taken.
std::uint64_t count_stack_events(const ProcessReport& process, StackKind kind);

// The stacks of one kind in a whole report. A tree has the form that merge_equal_paths gives. A
// path's `calls` are the events that had this stack, and `self_ns` is their time. Each stack ends
// in a frame that names the event, such as "[exception ValueError]".
struct StackSet {
  StackKindNames names;
  std::vector<CallTree> trees{};  // one for each process, empty where it has no such stack
  bool is_timed = false;          // the kind has times, and so has at least one of these stacks
};

// One for each kind of which the report has a stack.
std::vector<StackSet> find_stack_sets(const Snapshot& snapshot);

// Whether more than one process has a tree, so that each needs a frame that names it.
bool is_of_several(const StackSet& set);

// Whether the report has paths of methods, which a profile puts before any stacks.
bool has_call_paths(const Snapshot& snapshot);

}  // namespace hookline
