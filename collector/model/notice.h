// Something that the reader of a report must know to trust it. docs/troubleshooting.md explains
// each code, and notice.cpp says what it means for the figures.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/events.h"

namespace hookline {

enum class Code : std::uint8_t {
  attach_failed,
  bad_counters,
  bad_events,
  bad_lane,
  bad_note,
  behind_launcher,
  children_not_counted,
  code_copied,
  counters_ended,
  counters_only,
  event_unavailable,
  events_cut,
  foreign_breakpoint,
  gauge_sampled,
  high_gauge,
  inlined,
  interrupted,
  kernel_limit,
  lane_full,
  lane_only,
  lane_refused,
  lane_untimed,
  late_attach,
  leader_exited,
  loop_blocked,
  maybe_paused,
  methods_off,
  methods_unavailable,
  missing_probe,
  no_counters,
  no_event_pipe,
  no_probes,
  not_held,
  nothing_seen,
  old_lane,
  old_pauses,
  over_budget,
  partly_observed,
  processes_missed,
  restarted,
  shared_page,
  site_skipped,
  slow_calls_missed,
  stacks_missing,
  stacks_unavailable,
  stale_gauge,
  still_paused,
  still_running,
  switch_cost,
  switch_gap,
  switch_off,
  switch_set,
  unknown_event,
  unknown_method,
  unreadable_file,
  without_bpf,
  wrong_probe,
  // The warnings of a comparison.
  commands_differ,
  durations_differ,
  events_differ,
  lost,
  nothing_in_common,
  processes_differ,
  unknown  // from a report that a later hookline wrote
};

// Which figures a notice can make incomplete.
enum class Reach : std::uint8_t {
  nothing,           // it tells of a cost, explains another notice, or repeats what the rows say
  unasked,           // an event that nobody named has no row
  between_readings,  // nothing was lost, but a gauge may have had levels that no reading shows
  no_row,            // something that was asked for has no row, and the other rows are whole
  own_rows,          // the rows that its process has may be too low
  own_times,         // their times may be too low, and their counts are whole
  own_runtime,       // a stock runtime went unwatched, which hides none of a program's own hooks
  other_processes,   // processes may be missing, and the rows of its own are whole
  anything
};

struct CodeMeaning {
  enum Trait : std::uint8_t {
    code_untraced = 1,     // probed code ran, and nothing counted it
    breaks_watch = 2,      // the probes stopped firing for a time
    explains_silence = 4,  // it is reason enough for an empty report
    names_event = 8,       // its text begins with an event's name, which may have a dot
    about_methods = 16
  };
  Code code;
  std::string_view name;
  Reach reach = Reach::anything;
  int traits = 0;
  std::string_view advice{};  // for a code whose notices give none themselves
};

// A Code that also keeps the name of an unknown one, so that a saved report is shown whole.
class NoticeCode {
 public:
  NoticeCode(Code code = Code::unknown) : code_{code} {}  // NOLINT(google-explicit-constructor)
  static NoticeCode named(std::string_view name);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] const CodeMeaning& meaning() const;
  [[nodiscard]] bool has(CodeMeaning::Trait trait) const { return (meaning().traits & trait) != 0; }
  auto operator<=>(const NoticeCode&) const = default;

 private:
  Code code_;
  std::string unknown_name_;
};

struct Notice {
  int pid = 0;  // 0 when it is about no single process
  NoticeCode code;
  std::string text;

  auto operator<=>(const Notice&) const = default;
};

// A notice about one event or gauge begins with its name.
constexpr std::string_view subject_of(std::string_view text) {
  return text.substr(0, text.find(' '));
}

// The code of a notice that a runtime cannot give this event.
constexpr Code unavailable_code(EventKind event) {
  return event == EventKind::method ? Code::methods_unavailable : Code::event_unavailable;
}

}  // namespace hookline
