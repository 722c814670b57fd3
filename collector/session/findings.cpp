#include "session/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace hookline {

Notice describe_end_before_attach(int pid) {
  return {pid, Code::late_attach,
          "it ended before hookline could attach, so its events are missing"};
}

void explain_kernel_limits(Observation& seen, const KernelFeatures& features, hl_scope_kind scope) {
  if (seen.order == 0) return;  // it has no entry, and so no events to miss
  const bool was_late =
      std::ranges::count(seen.notices, NoticeCode{Code::late_attach}, &Notice::code) != 0;
  const auto tell = [&seen](const char* text) {
    seen.notices.push_back({seen.report.pid, Code::kernel_limit, text});
  };
  if (!features.probes_may_sleep && seen.report.lost.unreadable_string != 0)
    tell(without_sleeping_probes);
  if (!features.announces_mappings && was_late) tell(without_announced_mappings);
  if (!features.finds_inodes && was_late && scope == HL_NAMESPACE) tell(without_inodes);
}

void explain_silence(const Snapshot& snapshot, const Selection& selection,
                     const std::set<std::string>& offered, bool is_from_start, Notices& notices) {
  const bool has_known_cause = std::ranges::any_of(notices.list(), [](const Notice& notice) {
    return notice.code.has(CodeMeaning::explains_silence);
  });
  if (snapshot.processes.empty() && !has_known_cause) {
    notices.add({0, Code::nothing_seen,
                 "nothing was seen, because no process was found with hookline hooks or with "
                 "the probes of HotSpot, "
                 "CPython, Ruby or PHP; hookline list FILE shows a file's probes, and "
                 "--adapter describes others"});
    return;
  }
  for (const std::string& pattern : unmatched_patterns(selection, offered)) {
    notices.add({0, Code::unknown_event,
                 fmt::format("no process had an event that matches '{}'{}", pattern,
                             suggest_event(pattern, offered))});
  }
  bool watched = false;
  for (const ProcessReport& process : snapshot.processes) {
    if (process.lost != Losses{} ||
        std::ranges::any_of(process.rows, [](const Row& row) { return row.count != 0; }))
      return;
    watched = watched || !process.rows.empty();
  }
  if (has_known_cause) {
    notices.add({0, Code::nothing_seen, "nothing was seen; the other notices say why"});
    return;
  }
  if (watched && is_from_start) return;
  constexpr size_t max_list_width = 400;
  notices.add(
      {0, Code::nothing_seen,
       watched
           ? "nothing was seen: the probes were attached, and none of them fired; watch for "
             "longer, or under load"
           : fmt::format(
                 "nothing was seen, because no selected event could be watched; a hot one needs "
                 "--events or --methods, and these processes have: {}",
                 shorten(valid_utf8(fmt::to_string(fmt::join(offered, ", "))), max_list_width))});
}

}  // namespace hookline
