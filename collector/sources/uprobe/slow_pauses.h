// The collector's half of bpf/evidence.bpf.h. It takes slow pauses and readings of the heap off
// their ring, has each pause judged, and keeps them until their entry is read.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "kernel/ring.h"
#include "model/pause_log.h"
#include "sources/uprobe/links/probe_kit.h"

namespace hookline {

class SlowPauseReader {
 public:
  // Gives the frames of hl_slow_pause::stack.
  using StackNamer = std::function<Frames(SubjectId, std::uint64_t stack)>;

  // Throws Error.
  explicit SlowPauseReader(ProbeKit& kit, StackNamer name_stack = {});

  // Call it a few times a second, and before a subject's counts are cleared.
  void catch_up() { ring_.read(); }

  // After the tally.
  void read(EntryReading& reading, SubjectId subject, const hl_losses& losses);

 private:
  struct OfSubject {
    PauseLog pauses;
    LevelHistory heap;
  };

  void take(const hl_slow_pause& record);
  [[nodiscard]] std::string cause_of(const hl_slow_pause& record) const;

  ProbeKit& kit_;
  StackNamer name_stack_;
  std::map<SubjectId, OfSubject> subjects_;
  Ring ring_;
};

}  // namespace hookline
