// One runtime in one process: one entry of the report.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "processes/proc_text.h"
#include "sources/lane/process_lanes.h"
#include "sources/uprobe/links/catalog.h"

namespace hookline {

struct Subject {
  std::uint64_t process = 0;  // these three are as in Observation
  std::uint64_t order = 0;
  std::uint64_t start_ticks = 0;
  SubjectId id = 0;  // under per-file links, 0 until its first event
  int pid = 0;
  std::string runtime;
  std::string command{};
  Container container{};
  Clock::time_point since;
  std::optional<Clock::time_point> until{};
  std::map<EventId, EventTicket> events{};
  std::set<std::string> switches_on{};
  std::vector<Notice> notices{};
  std::shared_ptr<ProcessLanes> lanes{};           // its process's
  std::uint64_t pause_state = 0;                   // see earlier_pause.h
  std::uint64_t gap_state = 0;                     // see switches.h
  std::optional<std::uint64_t> bridge_state{};     // see bridges.h
  std::optional<Nanoseconds> cpu_time_at_link{};   // see earlier_pause.h
  std::optional<Clock::time_point> last_linked{};  // when a file of its process was last attached
  bool was_bridged_alone = false;                  // in one of the process's programs
  bool inherited = false;                          // from its parent, by a fork
  bool fleeting = false;                           // and then the child ran another program
};

}  // namespace hookline
