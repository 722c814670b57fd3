#include "follow/session.h"

#include <fmt/core.h>

#include <algorithm>

#include "follow/findings.h"
#include "follow/tally.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds housekeeping_interval = 250ms;

Clock::time_point time_of(const hl_process_change& change) {
  return Clock::time_point{Nanoseconds{change.time_ns}};
}

}  // namespace

Session::Session(const SessionSettings& settings)
    : settings_{settings},
      programs_{settings.kernel},
      catalog_{programs_, closer_, settings.adapters, settings.selection},
      tracing_{programs_, closer_, catalog_, notices_, settings.adapters, settings.holds} {}

Target& Session::follow(int pid) {
  programs_.follow(pid);
  return targets_.try_emplace(pid, tracing_, pid, Clock::now()).first->second;
}

Target* Session::find(int pid) {
  const auto found = targets_.find(pid);
  return found == targets_.end() ? nullptr : &found->second;
}

void Session::start() {
  started_ = Clock::now();
  next_housekeeping_ = started_ + housekeeping_interval;
  programs_.set_counting(true);
}

Clock::time_point Session::next_deadline() const {
  Clock::time_point deadline = next_housekeeping_;
  for (const auto& [pid, target] : targets_) deadline = std::min(deadline, target.next_look());
  return deadline;
}

void Session::apply_changes() {
  while (const auto record = programs_.next_change()) {
    const hl_process_change& change = record->process;
    const auto pid = static_cast<int>(change.pid);
    if (change.change == HL_FORKED) {
      on_fork(change);
    } else if (change.change == HL_LEADER_EXITED) {
      if (Target* target = find(pid)) target->on_leader_exit();
    } else if (change.change == HL_EXITED) {
      retire(pid, time_of(change));
    } else {
      // Its fork may have been lost to a full ring.
      targets_.try_emplace(pid, tracing_, pid, time_of(change)).first->second.on_exec(*record);
    }
  }
}

void Session::on_fork(const hl_process_change& change) {
  const auto pid = static_cast<int>(change.pid);
  const Target* parent = find(static_cast<int>(change.parent));
  if (parent == nullptr) return;
  if (settings_.kernel.follow_children) {
    retire(pid, time_of(change));
    targets_.try_emplace(pid, *parent, pid, time_of(change), change.shares_memory != 0);
  } else if (parent->is_traced() && change.shares_memory == 0) {
    notices_.add(
        static_cast<int>(change.parent), "children_not_counted",
        "it forked, and its children are not counted; name them with --pid, or use hookline run");
  }
}

void Session::catch_up() {
  apply_changes();
  const Clock::time_point now = Clock::now();
  for (auto& [pid, target] : targets_) {
    if (target.next_look() <= now) target.look(Moment::running);
  }
  if (now < next_housekeeping_) return;
  next_housekeeping_ = now + housekeeping_interval;

  if (programs_.changes_lost() != 0) {
    std::vector<int> gone;
    for (const auto& [pid, target] : targets_) {
      if (!programs_.follows(pid)) gone.push_back(pid);
    }
    apply_changes();
    for (const int pid : gone) retire(pid, now);
  }
  if (!ended_.empty()) collect_ended(true);
  programs_.evict_spans_if_full();
  note_unheld_loads();
  closer_.close_on_threads();
}

void Session::note_unheld_loads() {
  const volatile hl_board& board = programs_.board();
  const std::uint32_t loads = board.unheld_loads;
  const std::uint32_t first =
      loads - std::min<std::uint32_t>(loads - unheld_loads_seen_, HL_BOARD_PIDS);
  for (std::uint32_t load = first; load != loads; ++load) {
    notices_.add(
        static_cast<int>(board.unheld_pids[load % HL_BOARD_PIDS]), "not_held",
        "it loaded a library without waiting for hookline (it is sandboxed, or in another network "
        "namespace, or hookline was too slow), so any probes there may have been missed");
  }
  unheld_loads_seen_ = loads;
}

void Session::retire(int pid, Clock::time_point until) {
  auto entry = targets_.extract(pid);
  if (!entry.empty()) std::ranges::move(entry.mapped().finish(until), std::back_inserter(ended_));
}

void Session::collect_ended(bool make_room) {
  std::set<SubjectId> ids;
  for (const Subject& subject : ended_) ids.insert(subject.id);
  auto counts = programs_.counters().read(ids);
  if (make_room) programs_.counters().erase(ids);

  for (const Subject& subject : std::exchange(ended_, {})) {
    const RawCounts raw = std::move(counts[subject.id]);
    if (subject.fleeting && raw.rows.empty()) continue;
    const Clock::time_point since = std::max(subject.since, started_);
    ProcessReport& report =
        reports_[subject.id] = {subject.pid, subject.command, subject.runtime, subject.container_id,
                                std::max(0.0, seconds_of(subject.until.value_or(since) - since))};
    std::map<EventId, const EventRule*> watched;
    for (const EventId id : subject.events) watched[id] = &catalog_.event(id);
    tally(report, raw, watched);
    if (const Adapter* adapter = find_adapter(settings_.adapters, subject.runtime)) {
      explain_switches(report, subject, *adapter, watched, switches_set_, notices_);
    }
  }
}

Snapshot Session::finish() {
  apply_changes();
  programs_.set_counting(false);
  const Clock::time_point now = Clock::now();
  for (auto& [pid, target] : targets_) {
    if (settings_.kernel.follow_children && programs_.follows(pid)) {
      notices_.add(pid, "still_running",
                   "it outlived the command, and its later events are not counted; hookline attach "
                   "--pid watches it");
    }
    std::ranges::move(target.finish(now), std::back_inserter(ended_));
  }
  collect_ended(false);
  note_unheld_loads();
  if (const auto lost = programs_.changes_lost(); lost != 0) {
    notices_.add(0, "processes_missed",
                 fmt::format("{} forks, execs or exits came faster than they could be followed, so "
                             "processes may be missing",
                             lost));
  }

  Snapshot snapshot{seconds_of(now - started_), std::string{name_of(programs_.backend())}, {}, {}};
  for (auto& [id, report] : reports_) snapshot.processes.push_back(std::move(report));
  explain_silence(snapshot, settings_.selection, catalog_.offered_events(), notices_);
  snapshot.notices = notices_.list();
  return snapshot;
}

}  // namespace hookline
