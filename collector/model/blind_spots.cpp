#include "model/blind_spots.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "adapters/adapter.h"
#include "outputs/text/cells.h"
#include "model/shared_notice.h"

namespace hookline {
namespace {

struct NoticeMeaning {
  std::string_view code;
  Reach reach;
  std::string_view advice{};  // where the notice's own text gives none
};

constexpr auto notice_meanings = std::to_array<NoticeMeaning>({
    {"behind_launcher", Reach::nothing},  // it gives the cause of other notices
    {"kernel_limit", Reach::nothing},
    {"lane_full", Reach::nothing},  // the overflow row and map_full say how much is missing
    {"lane_refused", Reach::nothing},
    {"lane_untimed", Reach::nothing},  // each of its rows says so
    {"old_lane", Reach::nothing},
    {"over_budget", Reach::nothing},
    {"partly_observed", Reach::nothing},  // each of its rows says so
    {"restarted", Reach::nothing},
    {"switch_cost", Reach::nothing},
    {"switch_set", Reach::nothing},
    {"switch_off", Reach::unasked},
    {"nothing_seen", Reach::no_row},
    {"unknown_event", Reach::no_row},
    {"unknown_method", Reach::no_row},
    {"code_copied", Reach::own_rows},
    {"late_attach", Reach::own_rows,
     "attach before it starts its work, or let hookline run hold it, which --no-hold, a cleared "
     "environment and a static or Go parent can prevent"},
    {"leader_exited", Reach::own_rows},
    {"shared_page", Reach::own_rows},
    {"still_running", Reach::own_rows, "have the command wait for it"},
    {"still_paused", Reach::own_rows},
    {"switch_gap", Reach::own_rows},
    {"maybe_paused", Reach::own_times},
    {"old_pauses", Reach::own_times},
    {"no_probes", Reach::own_runtime},
    {"children_not_counted", Reach::other_processes},
    {"lane_only", Reach::other_processes},
    {"processes_missed", Reach::other_processes, "record it again, with fewer processes at once"},
});

const NoticeMeaning& meaning_of(std::string_view code) {
  static constexpr NoticeMeaning unlisted{"", Reach::anything};
  const auto* found = std::ranges::find(notice_meanings, code, &NoticeMeaning::code);
  return found == notice_meanings.end() ? unlisted : *found;
}

std::string event_told_of(const SharedNotice& notice) {
  if (notice.code.starts_with("methods_")) return "method";
  const std::string first_word = notice.text.substr(0, notice.text.find(' '));
  // Some notices begin with the name of a program or a file, which may look like an event's.
  constexpr std::array<std::string_view, 5> of_any_event{
      "event_unavailable", "missing_probe", "site_skipped", "switch_gap", "switch_off"};
  const bool is_event = is_standard_event(first_word)
                            ? notice.code != "not_held"
                            : first_word.find('.') != std::string::npos &&
                                  std::ranges::count(of_any_event, notice.code) != 0;
  return is_event ? first_word : "";
}

std::string explain_blind_spot(const SharedNotice& notice) {
  if (notice.code == "lane_only") {
    return "without BPF, a child of the command that has no lane goes unseen [lane_only]; run it "
           "with sudo";
  }
  const std::string_view advice = meaning_of(notice.code).advice;
  return fmt::format("{} [{}]{}{}", notice.text, notice.code, advice.empty() ? "" : "; ", advice);
}

}  // namespace

Reach reach_of(const Notice& notice, bool has_bpf) {
  // With BPF, a process that has no lane traps.
  if ((notice.code == "lane_refused" || notice.code == "old_lane") && !has_bpf)
    return Reach::anything;
  // It has a PID if its process may have an entry.
  if (notice.code == "not_held" && notice.pid == 0) return Reach::other_processes;
  return meaning_of(notice.code).reach;
}

std::vector<BlindSpot> find_blind_spots(const Snapshot& snapshot) {
  std::vector<BlindSpot> spots;
  for (const SharedNotice& notice : share_notices(snapshot.notices)) {
    const int pid = notice.pids.empty() ? 0 : notice.pids.front();
    const Reach reach = reach_of({pid, notice.code, ""}, snapshot.backend != "none");
    if (reach == Reach::nothing || (notice.code == "lane_only" && snapshot.is_single_process))
      continue;
    spots.push_back(
        {notice.pids, notice.code, reach, event_told_of(notice), explain_blind_spot(notice)});
  }
  if (const std::uint64_t lost = snapshot.lost_by_nobody.total(); lost != 0) {
    spots.push_back({{},
                     "lost",
                     Reach::other_processes,
                     "",
                     fmt::format("processes that got no entry lost {} events; record it again, "
                                 "with a higher --max-rows or fewer processes at once",
                                 with_commas(lost))});
  }
  return spots;
}

}  // namespace hookline
