// The events that mean the same in every runtime. Any other is named `provider.name`.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace hookline {

// The runtime under which a program's own hooks are reported.
inline constexpr std::string_view own_hooks_runtime = "hookline";

// In the order in which reports show them.
enum class EventKind : std::uint8_t {
  gc,
  gc_cause,  // the collections of `gc` once more, split by cause. The two never add up
  gc_pause,
  vm_pause,
  class_load,  // a span where the runtime tells how long a load took, and otherwise a count
  class_unload,
  compile,
  exception,
  lock_wait,
  loop_stall,
  method,
  other
};
inline constexpr std::array<std::string_view, static_cast<size_t>(EventKind::other)>
    standard_events{"gc",      "gc_cause",  "gc_pause",  "vm_pause",   "class_load", "class_unload",
                    "compile", "exception", "lock_wait", "loop_stall", "method"};

constexpr EventKind kind_of(std::string_view name) {
  return static_cast<EventKind>(std::ranges::find(standard_events, name) - standard_events.begin());
}
constexpr std::string_view name_of(EventKind kind) {
  return standard_events.at(static_cast<size_t>(kind));
}

constexpr bool is_standard_event(std::string_view name) {
  return kind_of(name) != EventKind::other;
}
constexpr bool is_pause(EventKind kind) {
  return kind == EventKind::gc_pause || kind == EventKind::vm_pause;
}
// It can fire without bound in any runtime, so it is counted only on request.
constexpr bool is_hot(EventKind kind) {
  return kind == EventKind::lock_wait || kind == EventKind::loop_stall || kind == EventKind::method;
}
constexpr bool is_class_event(EventKind kind) {
  return kind == EventKind::class_load || kind == EventKind::class_unload;
}

}  // namespace hookline
