#include "outputs/top/board.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/stopped_time.h"

namespace hookline::top {
namespace {

bool has_row(const ProcessReport& report, std::string_view name) {
  return std::ranges::find(report.rows, name, &Row::name) != report.rows.end();
}

}  // namespace

double Process::seconds_since_slow_pause() const {
  if (!latest_slow_pause) return whole_watch;
  const double end = in_seconds(latest_slow_pause->at_ns + latest_slow_pause->duration_ns);
  return std::max(0.0, report->since_seconds + report->seconds - end);
}

void Board::take(Observation seen, double now) {
  const Key key{seen.process, seen.report.runtime};
  // These are for `run`, which holds its processes.
  std::erase_if(seen.notices, [](const Notice& notice) { return notice.pid == 0; });
  const auto tells_why = [](const Notice& notice) { return notice.code != Code::late_attach; };
  if (seen.order == 0 && std::ranges::none_of(seen.notices, tells_why)) {
    if (seen.phase == Phase::ended && !seen.notices.empty()) ++missed_;
    if (const auto known = entries_.find(key); known != entries_.end()) drop(known);
    return;
  }

  Entry& entry = entries_[key];
  Process process = entry.process ? *entry.process : Process{seen.process};
  process.has_ended = seen.phase != Phase::running;
  process.has_probes = seen.order != 0;
  process.watches_pauses = std::ranges::any_of(seen.report.rows, is_pause, &Row::kind);
  process.watches_loads = has_row(seen.report, "class_load");
  process.wholeness = {};
  process.wholeness.add(seen.report, seen.phase != Phase::ended);
  process.wholeness.add(seen.notices);
  process.notices = std::move(seen.notices);
  if (!seen.new_slow_pauses.empty())
    process.latest_slow_pause = std::move(seen.new_slow_pauses.back());
  // A sliver of an interval would give wild rates, so it waits for the next.
  if (process.has_ended ? !entry.end
                        : seen.report.seconds - process.history.seconds() > settings_.interval / 4)
    process.history.add(seen.report, settings_.longest_window);
  process.earlier_report = process.has_ended ? nullptr : process.report;
  process.report = std::make_shared<const ProcessReport>(std::move(seen.report));

  if (process.has_ended && !entry.end) ++ended_;
  entry.end = process.has_ended ? std::optional{entry.end.value_or(now)} : std::nullopt;
  entry.was_shown_ended = entry.was_shown_ended && process.has_ended;
  entry.process = std::make_shared<const Process>(std::move(process));
  entry.phase = seen.phase;
  entry.was_seen = true;
  if (entry.phase == Phase::ended) make_room();
}

// The command with most ended processes gives up its oldest, so a server that forks for each job
// pushes out only its own.
void Board::make_room() {
  using Place = std::map<Key, Entry>::iterator;
  while (true) {
    std::map<std::string_view, std::vector<Place>> by_command;
    size_t count = 0;
    size_t rows = 0;
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->second.phase != Phase::ended) continue;
      const ProcessReport& report = *entry->second.process->report;
      by_command[report.command].push_back(entry);
      ++count;
      rows += report.rows.size();
    }
    if (count <= max_ended && (rows <= max_rows_of_ended || count == 1)) return;
    const auto most = std::ranges::max_element(
        by_command, {}, [](const auto& command) { return command.second.size(); });
    drop(std::ranges::min(most->second, {}, [](Place entry) { return entry->second.end; }));
  }
}

std::map<Board::Key, Board::Entry>::iterator Board::drop(std::map<Key, Entry>::iterator entry) {
  lost_by_dropped_.add(entry->second.process->report->lost);
  return entries_.erase(entry);
}

Wholeness Frame::wholeness() const {
  Wholeness all;
  all.add({}, lost);
  all.add(notices);
  for (const auto& process : processes) all.add(process->wholeness);
  return all;
}

Frame Board::frame(double now) {
  Frame frame{.seconds = now, .number = frames_++, .ended = ended_};
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = next->second;
    const bool is_over = entry.was_shown_ended && now - entry.end.value_or(now) > settings_.linger;
    // One that runs another program is still observed, so it is only hidden.
    if (entry.phase == Phase::ended ? is_over : !entry.was_seen) {
      next = drop(next);
      continue;
    }
    if (!is_over) frame.processes.push_back(entry.process);
    frame.lost.add(entry.process->report->lost);
    entry.was_seen = false;
    entry.was_shown_ended = entry.end.has_value();
    ++next;
  }
  frame.lost.add(lost_by_dropped_);
  if (missed_ != 0) {
    frame.notices.push_back(
        {0, Code::processes_missed,
         fmt::format("{} of the processes ended before their probes could be attached, and are "
                     "not counted; --attach per-file needs no time to attach",
                     missed_)});
  }
  return frame;
}

}  // namespace hookline::top
