// What a session is to do, and whom it tells.
#pragma once

#include <functional>
#include <vector>

#include "adapters/selection.h"
#include "base/time.h"
#include "kernel/loader.h"
#include "model/observation.h"
#include "processes/scope.h"
#include "sources/budget.h"
#include "sources/lane_settings.h"

namespace hookline {

class Stream;

struct SessionSettings {
  Scope scope;
  KernelSettings kernel;
  std::vector<Adapter> adapters;
  Selection selection;
  LaneSettings lane{};
  std::optional<Budget> budget{};
  bool holds = false;                    // whether processes are meant to wait for their probes
  std::vector<std::string> launchers{};  // those that --launcher names
};

struct SessionHooks {
  // Once for each subject, with its last counts.
  std::function<void(Observation)> ended;

  // With the time since the exec, fork or mapping that called for the link.
  std::function<void(Nanoseconds)> attached = [](Nanoseconds) {};

  // A process ended before what it had loaded could be looked at.
  std::function<void()> unseen = [] {};

  Stream* stream = nullptr;  // if the kernel has a ring for one
};

}  // namespace hookline
