#include "model/notice.h"

#include <algorithm>
#include <array>

namespace hookline {
namespace {

using enum CodeMeaning::Trait;

constexpr auto meanings = std::to_array<CodeMeaning>({
    {Code::attach_failed, "attach_failed", Reach::anything, code_untraced},
    {Code::bad_counters, "bad_counters", Reach::anything, explains_silence},
    {Code::bad_events, "bad_events", Reach::own_rows, breaks_watch | explains_silence},
    {Code::bad_lane, "bad_lane", Reach::anything, code_untraced},
    {Code::bad_note, "bad_note", Reach::anything, code_untraced},
    {Code::behind_launcher, "behind_launcher", Reach::nothing},
    {Code::children_not_counted, "children_not_counted", Reach::other_processes, explains_silence},
    {Code::code_copied, "code_copied", Reach::own_rows,
     code_untraced | breaks_watch | explains_silence},
    {Code::counters_ended, "counters_ended", Reach::own_rows},
    {Code::counters_only, "counters_only", Reach::nothing},
    {Code::event_unavailable, "event_unavailable", Reach::anything, names_event},
    {Code::events_cut, "events_cut", Reach::own_rows},
    {Code::foreign_breakpoint, "foreign_breakpoint", Reach::anything,
     code_untraced | breaks_watch | explains_silence},
    {Code::gauge_sampled, "gauge_sampled", Reach::own_rows, names_event},
    {Code::high_gauge, "high_gauge", Reach::nothing},
    {Code::inlined, "inlined", Reach::own_rows, about_methods},
    {Code::interrupted, "interrupted", Reach::anything,
     code_untraced | breaks_watch | explains_silence},
    {Code::kernel_limit, "kernel_limit", Reach::nothing},
    {Code::lane_full, "lane_full", Reach::nothing},
    {Code::lane_only, "lane_only", Reach::other_processes},
    {Code::lane_refused, "lane_refused", Reach::nothing},
    {Code::lane_untimed, "lane_untimed", Reach::nothing},
    {Code::late_attach, "late_attach", Reach::own_rows, explains_silence,
     "attach before it starts its work, or let hookline run hold it, which --no-hold, a cleared "
     "environment and a static or Go parent can prevent"},
    {Code::leader_exited, "leader_exited", Reach::own_rows, code_untraced | breaks_watch},
    {Code::loop_blocked, "loop_blocked", Reach::own_rows, names_event | explains_silence,
     "watch until that stall has ended"},
    {Code::maybe_paused, "maybe_paused", Reach::own_times},
    {Code::methods_off, "methods_off", Reach::anything, about_methods},
    {Code::methods_unavailable, "methods_unavailable", Reach::anything, about_methods},
    {Code::missing_probe, "missing_probe", Reach::anything, names_event},
    {Code::no_counters, "no_counters", Reach::own_runtime},
    {Code::no_event_pipe, "no_event_pipe", Reach::own_runtime},
    {Code::no_probes, "no_probes", Reach::own_runtime},
    {Code::not_held, "not_held", Reach::anything},
    {Code::nothing_seen, "nothing_seen", Reach::no_row},
    {Code::old_lane, "old_lane", Reach::nothing},
    {Code::old_pauses, "old_pauses", Reach::own_times},
    {Code::over_budget, "over_budget", Reach::nothing},
    {Code::partly_observed, "partly_observed", Reach::nothing},
    {Code::processes_missed, "processes_missed", Reach::other_processes, 0,
     "record it again, with fewer processes at once"},
    {Code::restarted, "restarted", Reach::nothing},
    {Code::shared_page, "shared_page", Reach::own_rows},
    {Code::site_skipped, "site_skipped", Reach::anything, names_event},
    {Code::slow_calls_missed, "slow_calls_missed", Reach::nothing},
    {Code::stacks_missing, "stacks_missing", Reach::nothing},
    {Code::stacks_unavailable, "stacks_unavailable", Reach::nothing},
    {Code::stale_gauge, "stale_gauge", Reach::between_readings},
    {Code::still_paused, "still_paused", Reach::own_rows, explains_silence},
    {Code::still_running, "still_running", Reach::own_rows, 0, "have the command wait for it"},
    {Code::switch_cost, "switch_cost", Reach::nothing},
    {Code::switch_gap, "switch_gap", Reach::own_rows, names_event},
    {Code::switch_off, "switch_off", Reach::unasked, names_event},
    {Code::switch_set, "switch_set", Reach::nothing},
    {Code::unknown_event, "unknown_event", Reach::no_row},
    {Code::unknown_method, "unknown_method", Reach::no_row},
    {Code::unreadable_file, "unreadable_file", Reach::anything, code_untraced},
    {Code::without_bpf, "without_bpf", Reach::other_processes},
    {Code::wrong_probe, "wrong_probe", Reach::anything, names_event},
    {Code::commands_differ, "commands_differ"},
    {Code::durations_differ, "durations_differ"},
    {Code::events_differ, "events_differ"},
    {Code::lost, "lost"},
    {Code::nothing_in_common, "nothing_in_common"},
    {Code::processes_differ, "processes_differ"},
    {Code::unknown, ""},
});
static_assert(meanings.size() == static_cast<size_t>(Code::unknown) + 1 &&
                  std::ranges::adjacent_find(meanings, std::greater_equal{}, &CodeMeaning::code) ==
                      meanings.end(),
              "list each code once, in the order of the enum");

}  // namespace

NoticeCode NoticeCode::named(std::string_view name) {
  const auto* found = std::ranges::find(meanings, name, &CodeMeaning::name);
  if (found != meanings.end()) return found->code;
  NoticeCode code;
  code.unknown_name_ = name;
  return code;
}

std::string NoticeCode::name() const {
  return code_ == Code::unknown ? unknown_name_ : std::string{meaning().name};
}

const CodeMeaning& NoticeCode::meaning() const { return meanings.at(static_cast<size_t>(code_)); }

}  // namespace hookline
