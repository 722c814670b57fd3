// One runtime of one process at one moment. A report is made of each one's last, and the metrics
// of all of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

enum class Phase {
  running,
  replaced,  // the process runs another program now, and may come back to this runtime
  ended
};

struct Observation {
  std::uint64_t process = 0;  // unlike a PID, it is never reused
  std::uint64_t order = 0;    // in which it was found; 0 if it has no probes, and only notices
  Phase phase = Phase::running;
  ProcessReport report;  // its counts are those since the attach
  std::optional<std::string> pod_uid{};
  std::vector<Notice> notices{};

  // When the process began, or 0. It tells one that has come back into a cgroup from a new one.
  std::uint64_t start_ticks = 0;

  std::uint32_t timeline_subject = 0;  // under which the stream has its timeline, if it has one

  bool forked = false;  // it has run no other program since its fork
  // Of programs that were only a step on its way to another, such as a shell's child before its
  // exec. A report has them, but they are worth no series.
  std::vector<Notice> notices_of_steps{};
  // Those that have ended since the entry's last observation, in the order of time. Of more than
  // 1,000 only the latest are here, while the report's totals have them all.
  std::vector<SlowPause> new_slow_pauses{};
};

}  // namespace hookline
