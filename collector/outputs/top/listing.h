// The table of processes: its columns, their cells, and which rows it has in which order.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "outputs/top/board.h"
#include "outputs/top/lines.h"

namespace hookline::top {

enum class Column : std::uint8_t {
  pid,
  command,
  service,
  runtime,
  container,
  stopped,
  pauses,
  p50,
  p99,
  max,
  verdict,
  heap,
  loads,
  events,
  watched,
  history,
  notes
};

struct ColumnRule {
  Column column;
  std::string_view name;  // for --sort
  std::string_view title;
  size_t least_width;
  bool is_left;
  bool rises;  // unless it is reversed
};

inline constexpr std::array<ColumnRule, 17> column_rules{{
    {Column::pid, "pid", "PID", 5, false, true},
    {Column::command, "command", "COMMAND", 8, true, true},
    {Column::service, "service", "SERVICE", 8, true, true},
    {Column::runtime, "runtime", "RUNTIME", 8, true, true},
    {Column::container, "container", "CONTAINER", 12, true, true},
    {Column::stopped, "stopped", "STOP%", 6, false, false},
    {Column::pauses, "pauses", "PAUSES", 7, false, false},
    {Column::p50, "p50", "P50", 6, false, false},
    {Column::p99, "p99", "P99", 6, false, false},
    {Column::max, "max", "MAX", 6, false, false},
    {Column::verdict, "verdict", "VERDICT", 8, true, true},
    {Column::heap, "heap", "HEAP", 7, false, false},
    {Column::loads, "loads", "LOADS", 7, false, false},
    {Column::events, "events", "EVENTS", 8, false, false},
    {Column::watched, "watched", "WATCHED", 8, false, false},
    {Column::history, "history", "HISTORY", 8, true, false},
    {Column::notes, "notes", "NOTES", 7, true, false},
}};

constexpr const ColumnRule& rule_of(Column column) {
  return column_rules.at(static_cast<size_t>(column));
}

std::vector<std::string> column_names();

// Throws UsageError.
Column column_named(std::string_view name);

struct Query {
  double window = 10;
  Column sort = Column::stopped;
  bool is_reversed = false;
  std::string match{};
};

struct Listed {
  std::shared_ptr<const Process> process;
  Figures figures;
};

// Processes that have ended come last, and so do those with no value to sort by.
std::vector<Listed> list_processes(const Frame& frame, const Query& query);

// The width matters only to the history.
Span cell_of(const Listed& listed, Column column, size_t width, Charset charset);

// Whether the process can have a value there.
bool has_column(const Process& process, Column column);

// Such a column is offered only while some process has a value in it.
bool is_optional(Column column);

// Whatever the case of its ASCII letters.
bool contains_text(std::string_view text, std::string_view wanted);

// One of a gauge's values, without a space. An upper bound has "<" before it.
std::string brief_level(const Gauge& gauge, std::int64_t value);

// "32.0ms", "10 s", "2 min 5 s", and "last 10 s" or "whole watch".
std::string brief_time(double seconds, Charset charset);
std::string format_period(double seconds);
std::string name_of_window(double window);

}  // namespace hookline::top
