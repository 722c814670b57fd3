#include "outputs/top/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "model/gauges.h"
#include "model/stopped_time.h"
#include "outputs/text/cells.h"

namespace hookline::top {
namespace {

constexpr size_t container_digits = 12;

struct Note {
  std::string_view word;
  Style style;
};

// Of a process that is in a pause.
bool is_in_gc(const ProcessReport& report) {
  return std::ranges::any_of(report.rows, [](const Row& row) {
    return row.kind() == EventKind::gc_pause && count_untimed(row) != 0;
  });
}

// The gravest first.
std::vector<Note> notes_on(const Process& process) {
  const auto has = [&process](const NoticeCode& code) {
    return std::ranges::count(process.notices, code, &Notice::code);
  };
  std::vector<Note> notes;
  if (process.history.open_pause_seconds() > 0 && !process.has_ended)
    notes.push_back({is_in_gc(*process.report) ? "in-gc" : "stopped", Style::alarm});
  if (process.report->memory.was_killed) notes.push_back({"oom-killed", Style::alarm});
  if (process.has_ended) notes.push_back({"ended", Style::faint});
  if (process.report->lost != Losses{}) notes.push_back({"lost", Style::alarm});
  if (!process.has_probes) notes.push_back({"blind", Style::warning});
  if (process.wholeness.has(Wholeness::Flaw::sampled)) notes.push_back({"sampled", Style::warning});
  if (process.wholeness.has(Wholeness::Flaw::overflowed))
    notes.push_back({"overflow", Style::warning});
  if (process.has_probes &&
      std::ssize(process.notices) > has(Code::late_attach) + has(Code::partly_observed))
    notes.push_back({"notice", Style::warning});
  if (has(Code::late_attach) != 0) notes.push_back({"late", Style::faint});
  return notes;
}

Span notes_cell(const Process& process) {
  const std::vector<Note> notes = notes_on(process);
  Span cell{"", Style::faint};
  for (const Note& note : notes) {
    cell.text.append(cell.text.empty() ? "" : ",").append(note.word);
    if (cell.style == Style::faint) cell.style = note.style;
  }
  return cell;
}

// A process's weight in the column of notes.
double gravity_of(const Process& process) {
  double gravity = 0;
  for (const Note& note : notes_on(process))
    gravity += note.style == Style::alarm ? 100 : note.style == Style::warning ? 10 : 1;
  return gravity;
}

std::string text_in(const Process& process, Column column) {
  const ProcessReport& report = *process.report;
  if (column == Column::verdict && process.latest_slow_pause)
    return std::string{words_of(process.latest_slow_pause->verdict).name};
  if (column == Column::service) return report.service.value_or("");
  if (column == Column::command) return report.command;
  if (column == Column::runtime) return report.runtime;
  if (column == Column::container) return report.container_id.value_or("");
  return "";
}

double open_pause_of(const Process& process) {
  return process.has_ended ? 0 : process.history.open_pause_seconds();
}

// Some runtimes tell the size of their heap only at a collection.
const Gauge* heap_of(const ProcessReport& report) {
  const Gauge* used = find_whole(report.gauges, heap_used_bytes);
  return used != nullptr ? used : find_whole(report.gauges, heap_after_gc_bytes);
}

// A column of text has 0.
std::optional<double> value_in(const Listed& listed, Column column) {
  const auto& [process, figures] = listed;
  if (!has_column(*process, column)) return std::nullopt;
  const auto measured = [&listed](double value) {
    return listed.figures.seconds > 0 ? std::optional{value} : std::nullopt;
  };
  const bool is_timed = !figures.durations.histogram.empty();
  switch (column) {
    case Column::pid: return process->report->pid;
    case Column::stopped: return measured(figures.paused_share());
    case Column::pauses: return measured(static_cast<double>(figures.pauses));
    case Column::p50:
    case Column::p99:
      if (!is_timed) return std::nullopt;
      return figures.durations.percentile_seconds(column == Column::p50 ? 50 : 99);
    case Column::max:
      if (!is_timed && open_pause_of(*process) == 0) return std::nullopt;
      return std::max(figures.durations.max_seconds(), open_pause_of(*process));
    case Column::heap: {
      const Gauge* heap = heap_of(*process->report);
      return heap == nullptr ? std::nullopt : std::optional{static_cast<double>(heap->last)};
    }
    case Column::loads:
    case Column::events:
      if (figures.seconds <= 0) return std::nullopt;
      return static_cast<double>(column == Column::loads ? figures.loads : figures.events) /
             figures.seconds;
    case Column::watched: return process->report->seconds;
    case Column::history: {
      const std::vector<double> latest = process->history.paused_shares(1);
      return latest.empty() ? std::nullopt : std::optional{latest[0]};
    }
    case Column::notes: return gravity_of(*process);
    default: return 0;
  }
}

Span share_cell(double share) {
  if (share == 0) return {"0%"};
  if (share < 0.0005) return {"<0.1%"};
  if (share >= 0.9995) return {"100%", Style::alarm};
  return {fmt::format("{:.1f}%", 100 * share), share >= 0.25  ? Style::alarm
                                               : share >= 0.1 ? Style::warning
                                                              : Style::plain};
}

// Seconds matter for as long as a watch is short.
std::string format_age(double seconds) {
  const auto whole = static_cast<long>(seconds);
  if (whole < 60) return fmt::format("{:.1f}s", seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

bool matches(const Process& process, std::string_view wanted) {
  const ProcessReport& report = *process.report;
  return wanted.empty() ||
         contains_text(fmt::format("{} {} {} {} {} {} {}", report.pid, printable(report.command),
                                   printable(text_in(process, Column::service)), report.runtime,
                                   report.container_id.value_or("").substr(0, container_digits),
                                   text_in(process, Column::verdict), notes_cell(process).text),
                       wanted);
}

}  // namespace

std::vector<std::string> column_names() {
  std::vector<std::string> names;
  names.reserve(column_rules.size());
  for (const ColumnRule& rule : column_rules) names.emplace_back(rule.name);
  return names;
}

Column column_named(std::string_view name) {
  // People ask for it by the commonest cause of a stop.
  if (contains_text("gc%", name) && contains_text(name, "gc")) return Column::stopped;
  for (const ColumnRule& rule : column_rules) {
    if (name == rule.name || (name.size() == rule.title.size() && contains_text(rule.title, name)))
      return rule.column;
  }
  const std::vector<std::string> names = column_names();
  const std::optional<std::string> nearest = nearest_word(name, names);
  throw UsageError{"--sort: there is no column '{}'; {}the columns are {}", name,
                   nearest ? fmt::format("did you mean '{}'? All ", *nearest) : "",
                   fmt::join(names, ", ")};
}

bool is_optional(Column column) {
  return column == Column::service || column == Column::container || column == Column::verdict ||
         column == Column::heap;
}

bool has_column(const Process& process, Column column) {
  switch (column) {
    case Column::service: return process.report->service.has_value();
    case Column::verdict: return process.latest_slow_pause.has_value();
    case Column::container: return process.report->container_id.has_value();
    case Column::stopped:
    case Column::history: return process.watches_pauses || process.report->polled_stopped_ns;
    case Column::pauses:
    case Column::p50:
    case Column::p99:
    case Column::max: return process.watches_pauses;
    case Column::heap: return heap_of(*process.report) != nullptr;
    case Column::loads: return process.watches_loads;
    case Column::events: return !process.report->rows.empty();
    default: return true;
  }
}

std::vector<Listed> list_processes(const Frame& frame, const Query& query) {
  struct Ranked {
    Listed listed;
    std::optional<double> value{};
    std::string text{};
  };
  std::vector<Ranked> all;
  for (const auto& process : frame.processes) {
    if (!matches(*process, query.match)) continue;
    Ranked& ranked = all.emplace_back(Ranked{{process, process->history.figures(query.window)}});
    ranked.value = value_in(ranked.listed, query.sort);
    ranked.text = text_in(*process, query.sort);
  }
  const bool rises = rule_of(query.sort).rises != query.is_reversed;
  std::ranges::sort(all, [rises](const Ranked& a, const Ranked& b) {
    const auto group = [](const Ranked& r) {
      return std::pair{r.listed.process->has_ended, !r.value};
    };
    const auto key = [](const Ranked& r) { return std::tie(r.value, r.text); };
    const auto identity = [](const Ranked& r) {
      const Process& process = *r.listed.process;
      return std::tie(process.report->pid, process.serial, process.report->runtime);
    };
    if (group(a) != group(b)) return group(a) < group(b);
    if (key(a) != key(b)) return (key(a) < key(b)) == rises;
    return identity(a) < identity(b);
  });
  std::vector<Listed> listing;
  listing.reserve(all.size());
  for (Ranked& ranked : all) listing.push_back(std::move(ranked.listed));
  return listing;
}

Span cell_of(const Listed& listed, Column column, size_t width, Charset charset) {
  const auto& [process, figures] = listed;
  const std::optional<double> value = value_in(listed, column);
  if (!value) return {"-", Style::faint};
  const auto rate = [&listed](std::uint64_t count) {
    return count == 0 ? "0/s" : format_rate(count, listed.figures.seconds);
  };
  switch (column) {
    case Column::pid: return {std::to_string(process->report->pid)};
    case Column::command: return {legible(process->report->command, charset)};
    case Column::service: return {legible(text_in(*process, column), charset)};
    case Column::verdict:
      return {text_in(*process, column), process->seconds_since_slow_pause() > figures.seconds
                                             ? Style::faint
                                             : Style::warning};
    case Column::runtime:
      return {process->report->runtime.empty() ? "-" : legible(process->report->runtime, charset)};
    case Column::container:
      return {legible(text_in(*process, column).substr(0, container_digits), charset)};
    case Column::stopped: {
      Span cell = share_cell(*value);
      if (process->watches_pauses &&
          unwatched_pause(process->report->has_vm_pauses, process->report->rows) &&
          cell.text[0] != '<')
        cell.text.insert(0, ">");
      return cell;
    }
    case Column::pauses: return {with_commas(figures.pauses)};
    case Column::p50:
    case Column::p99: return {brief_time(*value, charset)};
    case Column::max:
      return {(*value > figures.durations.max_seconds() ? ">" : "") + brief_time(*value, charset)};
    case Column::heap: {
      const Gauge* heap = heap_of(*process->report);
      return {heap == nullptr ? "-" : brief_level(*heap, heap->last)};
    }
    case Column::loads: return {rate(figures.loads)};
    case Column::events:
      return {(process->wholeness.has(Wholeness::Flaw::sampled) ? ">" : "") + rate(figures.events)};
    case Column::watched: return {format_age(*value)};
    case Column::history:
      return {sparkline(process->history.paused_shares(width), charset), Style::chart};
    case Column::notes: return notes_cell(*process);
  }
  return {};
}

bool contains_text(std::string_view text, std::string_view wanted) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  const auto same = [&lower](char a, char b) { return lower(a) == lower(b); };
  return wanted.empty() ||
         std::search(text.begin(), text.end(), wanted.begin(), wanted.end(), same) != text.end();
}

std::string brief_level(const Gauge& gauge, std::int64_t value) {
  std::string text = (gauge.is_upper_bound ? "<" : "") + format_level(gauge.name, value);
  std::erase(text, ' ');
  return text;
}

std::string brief_time(double seconds, Charset charset) {
  std::string text = legible(format_seconds(seconds), charset);
  std::erase(text, ' ');
  return text;
}

std::string format_period(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.2g} s", seconds);
  const long whole = std::lround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  const bool has_hours = whole >= 3600;
  const long large = whole / (has_hours ? 3600 : 60);
  const long small = (has_hours ? whole / 60 : whole) % 60;
  return fmt::format("{} {}", large, has_hours ? "h" : "min") +
         (small == 0 ? "" : fmt::format(" {} {}", small, has_hours ? "min" : "s"));
}

std::string name_of_window(double window) {
  return window == whole_watch ? "whole watch" : "last " + format_period(window);
}

}  // namespace hookline::top
