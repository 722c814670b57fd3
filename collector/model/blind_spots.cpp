#include "model/blind_spots.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "model/shared_notice.h"

namespace hookline {
namespace {

std::string event_told_of(const SharedNotice& notice) {
  if (notice.code.has(CodeMeaning::about_methods)) return "method";
  const std::string first_word{subject_of(notice.text)};
  // Some notices begin with the name of a program or a file, which may look like an event's.
  const bool is_event =
      is_standard_name(first_word)
          ? notice.code != Code::not_held
          : first_word.find('.') != std::string::npos && notice.code.has(CodeMeaning::names_event);
  return is_event ? first_word : "";
}

std::string explain_blind_spot(const SharedNotice& notice) {
  if (notice.code == Code::lane_only) {
    return "without BPF, a child of the command that has no lane goes unseen [lane_only]; run it "
           "with sudo";
  }
  const std::string_view advice = notice.code.meaning().advice;
  return fmt::format("{} [{}]{}{}", notice.text, notice.code.name(), advice.empty() ? "" : "; ",
                     advice);
}

}  // namespace

Reach reach_of(const Notice& notice, bool has_bpf) {
  // With BPF, a process that has no lane traps.
  if ((notice.code == Code::lane_refused || notice.code == Code::old_lane) && !has_bpf)
    return Reach::anything;
  // It has a PID if its process may have an entry.
  if (notice.code == Code::not_held && notice.pid == 0) return Reach::other_processes;
  return notice.code.meaning().reach;
}

std::vector<BlindSpot> find_blind_spots(const Snapshot& snapshot) {
  std::vector<BlindSpot> spots;
  for (const SharedNotice& notice : share_notices(snapshot.notices)) {
    const int pid = notice.pids.empty() ? 0 : notice.pids.front();
    const Reach reach = reach_of({pid, notice.code, ""}, snapshot.backend != "none");
    if (reach == Reach::nothing || (notice.code == Code::lane_only && snapshot.is_single_process))
      continue;
    spots.push_back(
        {notice.pids, notice.code, reach, event_told_of(notice), explain_blind_spot(notice)});
  }
  if (const std::uint64_t lost = snapshot.lost_by_nobody.total(); lost != 0) {
    spots.push_back({{},
                     Code::lost,
                     Reach::other_processes,
                     "",
                     fmt::format("processes that got no entry lost {} events; record it again, "
                                 "with a higher --max-rows or fewer processes at once",
                                 with_commas(lost))});
  }
  return spots;
}

}  // namespace hookline
