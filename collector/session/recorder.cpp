#include "session/recorder.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/filter.h"
#include "session/findings.h"

namespace hookline {

Recorder::Recorder(const SessionSettings& settings, StreamOutputs outputs) {
  if (settings.kernel.ring_bytes != 0) stream_.emplace(std::move(outputs));
}

SessionHooks Recorder::hooks() {
  SessionHooks hooks{[this](Observation seen) {
    for (Notice& notice : seen.notices) notices_.add(std::move(notice));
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
    stream_->start(session.programs().stream_descriptor(), session.started(), started_unix_ns_);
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
    if (session.settings().selection.streams) session.close_links();
    stream_->finish();
    for (const auto& [order, subject] : timelines_)
      reports_[order].timeline = stream_->take_timeline(subject);
  }
  Programs& programs = session.programs();
  for (const auto& [pid, target] : session.targets()) {
    if (session.settings().scope.kind == HL_DESCENDANTS && programs.followed().contains(pid)) {
      notices_.add({pid, Code::still_running,
                    "it outlived the command, and its later events are not counted; hookline "
                    "attach --pid watches it"});
    }
  }
  note_unheld_loads(programs.board());
  if (const auto lost = programs.followed().changes_lost(); lost != 0) {
    notices_.add({0, Code::processes_missed,
                  fmt::format("{} forks, execs or exits came faster than they could be followed, "
                              "so processes may be missing",
                              lost)});
  }

  Snapshot snapshot{seconds, std::string{name_of(programs.backend())}, {}, {}};
  snapshot.adds_up_workers = session.settings().scope.kind == HL_FAMILY;
  snapshot.started_unix_ms = started_unix_ns_ / 1'000'000;
  snapshot.lost_by_nobody = {.ring_full = programs.counters().unowned_ring_full(),
                             .map_full = programs.counters().unowned_map_full()};
  for (auto& [order, report] : reports_) snapshot.processes.push_back(std::move(report));
  explain_silence(snapshot, session.settings().selection, session.offered_events(),
                  session.settings().scope.kind == HL_DESCENDANTS, notices_);
  snapshot.notices = notices_.list();
  keep_methods(snapshot, session.settings().selection.filters);
  return snapshot;
}

}  // namespace hookline
