#include "follow/earlier_pause.h"

#include <algorithm>

#include "discover/process.h"
#include "elf/elf_file.h"

namespace hookline {

std::uint64_t find_pause_under_way(int thread, const Fd& file, const Mapping& code,
                                   const EventRule& event) {
  if (!event.pause || event.pause->state_symbol.empty()) return 0;
  const ElfFile elf{file, code.path};
  const auto symbols = elf.find_symbols({event.pause->state_symbol});
  const auto shift = Segments{elf}.shift_in(code);
  if (symbols.empty() || !shift) return 0;
  const std::uint64_t address = symbols.begin()->second + *shift;
  return read_byte(thread, address).value_or(0) != 0 ? address : 0;
}

void explain_earlier_pause(Observation& seen, const Subject& subject) {
  ProcessReport& report = seen.report;
  const auto is_counted_pause = [](const Row& row) {
    return row.count != 0 && (row.name == "gc_pause" || row.name == "vm_pause");
  };
  // It may also have ended in the moment before the counting began.
  if (subject.pause_state == 0 || report.is_in_pause || report.lost.cut_pauses != 0 ||
      std::ranges::any_of(report.rows, is_counted_pause) ||
      read_byte(subject.pid, subject.pause_state) == '\0')
    return;
  if (seen.phase == Phase::ended) {
    ++report.lost.cut_pauses;
    ++report.lost.unpaired;
  } else {
    report.is_in_pause = true;
  }
  seen.notices.push_back({subject.pid, "still_paused",
                          "it stood still for the whole watch, in a pause that began earlier and "
                          "has not ended; a thread may be unable to reach a safepoint"});
}

}  // namespace hookline
