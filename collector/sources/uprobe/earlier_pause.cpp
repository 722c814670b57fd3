#include "sources/uprobe/earlier_pause.h"

#include <algorithm>

#include "processes/proc.h"
#include "processes/variables.h"

namespace hookline {

std::uint64_t find_pause_under_way(int thread, const Fd& file, const Mapping& code,
                                   const EventRule& event) {
  const std::uint64_t address =
      event.pause ? find_variable(file, code, event.pause->state_symbol) : 0;
  return address != 0 && read_byte(thread, address).value_or(0) != 0 ? address : 0;
}

void explain_earlier_pause(Observation& seen, const Subject& subject,
                           const std::optional<Period>& period) {
  ProcessReport& report = seen.report;
  const auto is_counted_pause = [](const Row& row) {
    return row.count != 0 && is_pause(row.kind());
  };
  if (subject.pause_state == 0 || report.is_in_pause || report.lost.cut_pauses != 0 ||
      std::ranges::any_of(report.rows, is_counted_pause))
    return;
  // It may also have ended in the moment before the counting began. A process that is gone cannot
  // tell, so its pause has no known length.
  const std::optional<char> state = read_byte(report.pid, subject.pause_state);
  if (state == '\0') return;
  if (state && period) add_cut_pause(report.lost, *period, false);
  if (seen.phase == Phase::ended) {
    ++report.lost.cut_pauses;
    ++report.lost.unpaired;
  } else {
    report.is_in_pause = true;
    if (report.seconds < 0.1) return;  // any attach can fall in an ordinary pause
  }
  seen.notices.push_back({report.pid, Code::still_paused,
                          "it stood still for the whole watch, in a pause that began earlier and "
                          "has not ended; a thread may be unable to reach a safepoint"});
}

void explain_busy_silence(Observation& seen, const Subject& subject) {
  const ProcessReport& report = seen.report;
  const auto watch =
      std::chrono::duration_cast<Nanoseconds>(std::chrono::duration<double>{report.seconds});
  if (seen.phase != Phase::ended || report.lost != Losses{} ||
      std::ranges::any_of(report.rows, &Row::count) ||
      !has_been_busy(report.pid, subject.cpu_time_at_link, watch))
    return;
  seen.notices.push_back({report.pid, Code::maybe_paused,
                          "gc_pause may be missing: it was busy and fired nothing for the whole "
                          "watch, as it would be in one long collection; watch for longer"});
}

}  // namespace hookline
