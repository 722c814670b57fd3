// Reads the parts of a saved report that say why: slow pauses, stacks and memory.
#pragma once

#include "model/snapshot.h"
#include "outputs/json/json_shape.h"

namespace hookline {

// The shapes refer to the members, which hold the item that is being read.
class SavedCauses {
 public:
  JsonShape pauses_into(SlowPauses& pauses);
  static JsonShape verdicts_into(SlowPauses& pauses);
  JsonShape stacks_into(std::vector<CountedStack>& stacks);
  JsonShape periods_into(std::optional<CpuPeriods>& periods);
  JsonShape memory_into(MemoryUse& memory);

  // At the end of a process. Puts its pauses in order, and makes the totals cover them.
  static void settle(SlowPauses& pauses);

 private:
  JsonShape history_into(LevelHistory& history);

  SlowPause pause_;
  CountedStack stack_;
  LevelSlice slice_;
  CpuPeriods periods_;
};

}  // namespace hookline
