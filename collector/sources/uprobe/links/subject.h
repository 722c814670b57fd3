// What the kernel counts under one number: the probed events of one entry.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "processes/entry.h"
#include "sources/uprobe/links/catalog.h"
#include "sources/uprobe/links/counter_watch.h"
#include "sources/uprobe/links/loop_watch.h"

namespace hookline {

enum class ProbeVerdict : std::uint8_t { open, stands, wrong };

// See counter_check.h.
struct CounterCheck {
  CounterWatch watch;
  InodeId file;
  std::array<std::uint64_t, 2> earlier_growth{};  // at the last regular poll, and the one before
  ProbeVerdict verdict = ProbeVerdict::open;      // on the probes
};

struct Subject {
  const Entry* entry = nullptr;  // while its process is followed
  SubjectId id = 0;              // under per-file links, 0 until its first event
  std::map<EventId, EventTicket> events{};
  std::map<std::string, Notice> unavailable{};  // by event; it holds unless another file has that
  std::optional<Clock::time_point> last_linked{};  // when a file of its process was last attached

  std::string runtime_version{};
  std::vector<CounterCheck> checks{};
  std::set<std::string> wrong_events{};
  bool runs_copied_code = false;  // which explains them

  std::uint64_t pause_state = 0;                  // see earlier_pause.h
  std::optional<Nanoseconds> cpu_time_at_link{};  // likewise
  LoopWatch loop{};
  std::uint64_t gap_state = 0;                  // see switches.h
  std::optional<std::uint64_t> bridge_state{};  // see bridges.h
  std::optional<bool>
      is_bridged_alone{};          // the current program has a bridge and no probes of its own
  bool was_bridged_alone = false;  // an earlier one had
};

}  // namespace hookline
