// What a session is to do, and whom it tells.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "adapters/selection.h"
#include "base/time.h"
#include "kernel/loader.h"
#include "model/observation.h"
#include "processes/scope.h"
#include "sources/budget.h"

namespace hookline {

class Stream;

enum class LaneUse { where_safe, even_in_sandboxes, never };

struct LaneSettings {
  LaneUse use = LaneUse::where_safe;
  bool times_every_call = false;
};

// Whether to read a runtime's own stream of events. It is safe where it can be given a time limit.
enum class EventPipeUse { where_safe, even_without_time_limit, never };

// How often a runtime's own counters are polled.
struct PollPace {
  Nanoseconds interval = std::chrono::milliseconds{20};
  // The time between two polls is at least this many times the work of one.
  int rest_for_work = 100;
};

struct SessionSettings {
  Scope scope;
  KernelSettings kernel;
  std::vector<Adapter> adapters;
  Selection selection;
  LaneSettings lane{};
  std::optional<Budget> budget{};
  PollPace polls{};
  EventPipeUse event_pipe = EventPipeUse::where_safe;
  std::optional<std::string> why_no_bpf{};  // set if the session must do without it

  // These are for `run`.
  bool holds = false;                    // whether processes are meant to wait for their probes
  std::vector<std::string> launchers{};  // those that --launcher names
  SetSwitches switches_set{};
  uid_t command_user = 0;
};

struct SessionHooks {
  // Once for each entry, with its last counts.
  std::function<void(Observation)> ended;
  // With the time since the exec, fork or mapping that called for the link.
  std::function<void(Nanoseconds)> attached = [](Nanoseconds) {};
  Stream* stream = nullptr;  // if the kernel has a ring for one
};

}  // namespace hookline
