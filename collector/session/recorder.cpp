#include "session/recorder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "model/filter.h"
#include "session/built_in.h"

namespace hookline {
namespace {

// Functions are looked for only in the files that their adapter names, so a slip there hides them
// all.
void tell_of_unused_adapters(const SessionSettings& settings, const std::set<std::string>& offered,
                             Notices& notices) {
  for (const Adapter& adapter : settings.adapters) {
    const auto is_offered = [&offered](const EventRule& event) {
      return offered.contains(event.name);
    };
    if (named_functions_of(adapter).empty() || std::ranges::any_of(adapter.events, is_offered))
      continue;
    notices.add({0, Code::unknown_event,
                 fmt::format("no process had the functions of adapter {} in a file named {}; that "
                             "must be the name in /proc/PID/maps, without its folder",
                             adapter.runtime, fmt::join(adapter.files, " or "))});
  }
}

// Says why a report is empty, or why part of the selection found nothing.
void explain_silence(const Snapshot& snapshot, const SessionSettings& settings,
                     const Inventory& inventory, Notices& notices) {
  const std::set<std::string>& offered = inventory.offered_events;
  tell_of_unused_adapters(settings, offered, notices);
  const bool has_known_cause = std::ranges::any_of(notices.list(), [](const Notice& notice) {
    return notice.code.has(CodeMeaning::explains_silence);
  });
  if (snapshot.processes.empty() && (!has_known_cause || settings.why_no_bpf)) {
    notices.add(
        {0, Code::nothing_seen,
         settings.why_no_bpf && settings.scope.kind != HL_DESCENDANTS
             ? "nothing was seen; the other notices say why"
         : settings.why_no_bpf
             ? "nothing was seen, because no process had a lane; a Python needs the bridge, "
               "which run cannot load under -I, -S or -E, or into another minor version"
             : fmt::format("nothing was seen, because no process was found with hookline hooks, or "
                           "with a {} that can be read; hookline list FILE shows a file's probes, "
                           "and --adapter describes others",
                           runtime_titles())});
    return;
  }
  for (const std::string& pattern : unmatched_patterns(settings.selection, offered)) {
    notices.add({0, Code::unknown_event,
                 fmt::format("no process had an event that matches '{}'{}", pattern,
                             suggest_event(pattern, offered))});
  }
  // A gauge is in no report before its first reading.
  bool watched = inventory.has_probed_gauge ||
                 std::ranges::any_of(settings.adapters, [&](const Adapter& adapter) {
                   return std::ranges::any_of(adapter.events, [&](const EventRule& event) {
                     return event.is_gauge() && offered.contains(event.name) &&
                            settings.selection.wants(event);
                   });
                 });
  for (const ProcessReport& process : snapshot.processes) {
    if (process.lost != Losses{} || !process.gauges.empty() ||
        std::ranges::any_of(process.rows, [](const Row& row) { return row.count != 0; }))
      return;
    watched = watched || !process.rows.empty();
  }
  if (has_known_cause) {
    notices.add({0, Code::nothing_seen, "nothing was seen; the other notices say why"});
    return;
  }
  // For a command that was watched from its start, a count of zero is a result.
  if (watched && settings.scope.kind == HL_DESCENDANTS) return;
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

}  // namespace

Recorder::Recorder(const SessionSettings& settings, StreamOutputs outputs) {
  if (settings.kernel.ring_bytes != 0 && !settings.why_no_bpf) stream_.emplace(std::move(outputs));
}

SessionHooks Recorder::hooks() {
  SessionHooks hooks{[this](Observation seen) {
    for (Notice& notice : seen.notices) notices_.add(std::move(notice));
    for (Notice& notice : seen.notices_of_steps) notices_.add(std::move(notice));
    if (seen.order == 0) return;
    reports_[seen.order] = std::move(seen.report);
    if (seen.timeline_subject != 0) timelines_[seen.order] = seen.timeline_subject;
  }};
  if (stream_) hooks.stream = &*stream_;
  return hooks;
}

void Recorder::start(Session& session) {
  started_unix_ns_ = unix_nanoseconds(session.started());
  if (stream_)
    stream_->start(session.programs()->stream_descriptor(), session.started(), started_unix_ns_);
}

void Recorder::check_stream() const {
  if (stream_) stream_->check();
}

void Recorder::note_unheld_loads(const volatile hl_board& board) {
  const std::uint32_t loads = board.unheld_loads;
  for (std::uint32_t load = 0; load < std::min<std::uint32_t>(loads, HL_BOARD_PIDS); ++load) {
    notices_.add(
        {static_cast<int>(board.unheld_pids[load]), Code::not_held,
         "it loaded a library without waiting for hookline (it is sandboxed, or in another network "
         "namespace, or hookline was too slow), so any probes there may have been missed"});
  }
}

Snapshot Recorder::finish(Session& session) {
  const double seconds = seconds_of(Clock::now() - session.started());
  session.finish();
  if (stream_) {
    // A pager may leave the last lines unread for hours.
    if (session.settings().selection.streams) session.leave(Leave::close_now);
    stream_->finish();
    for (const auto& [order, subject] : timelines_)
      reports_[order].timeline = stream_->take_timeline(subject);
  }
  const SessionSettings& settings = session.settings();
  const Programs* const programs = session.programs();
  for (const auto& [pid, process] : session.processes()) {
    if (settings.scope.kind == HL_DESCENDANTS && session.tracker().feed().contains(pid)) {
      notices_.add({pid, Code::still_running,
                    "it outlived the command, and its later events are not counted; hookline "
                    "attach --pid watches it"});
    }
  }
  if (programs != nullptr) note_unheld_loads(programs->board());
  for (Notice& notice : session.general_notices()) notices_.add(std::move(notice));

  Snapshot snapshot{
      seconds, std::string{programs != nullptr ? name_of(programs->backend()) : "none"}, {}, {}};
  snapshot.adds_up_workers = settings.scope.kind == HL_FAMILY;
  snapshot.started_unix_ms = started_unix_ns_ / 1'000'000;
  snapshot.lost_by_nobody = session.lost_by_nobody();
  for (auto& [order, report] : reports_) snapshot.processes.push_back(std::move(report));
  explain_silence(snapshot, settings, session.inventory(), notices_);
  snapshot.notices = notices_.list();
  keep_methods(snapshot, settings.selection.filters);
  return snapshot;
}

}  // namespace hookline
