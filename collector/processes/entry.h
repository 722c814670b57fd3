// One runtime in one process: one entry of a report, before any source has added its figures.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/notice.h"
#include "processes/proc_text.h"
#include "processes/service_names.h"

namespace hookline {

struct Switch;

// All that is kept of a command line and an environment, which can be large and hold secrets.
struct Launch {
  std::string command;
  bool was_readable = false;
  std::set<const Switch*> switches_on{};
  ServiceNames services{};
};

// What /proc has shown of a process. It outlives the process, whose entries are read later.
struct ProcessIdentity {
  std::uint64_t start_ticks = 0;
  std::string command{};
  std::optional<Container> container{};  // these two are read again after an exec
  std::optional<Launch> launch{};
};

struct Entry {
  std::uint64_t process = 0;  // these three are as in Observation
  std::uint64_t order = 0;
  std::uint64_t start_ticks = 0;
  int pid = 0;
  std::string runtime;
  std::string command{};
  std::optional<std::string> service{};
  Container container{};
  Clock::time_point since;
  std::optional<Clock::time_point> until{};  // when the process ended, or ran another program
  std::set<const Switch*> switches_on{};
  std::vector<Notice> notices{};
  std::vector<Notice> notices_of_steps{};  // as in Observation
  bool inherited = false;  // the process has this runtime from its parent, by a fork
  bool fleeting = false;   // and then it ran another program
};

}  // namespace hookline
