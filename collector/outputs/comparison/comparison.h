// Two reports side by side, as plain values. Every output of a comparison is a function of this.
// Its text comes from the reports, and is untrusted.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/blind_spots.h"
#include "model/figures.h"
#include "model/process_group.h"
#include "model/snapshot.h"
#include "model/wholeness.h"

namespace hookline {

// A side is absent if that report has no such row.
struct ComparedRow {
  Labels labels{};
  std::optional<RowFigures> before{};
  std::optional<RowFigures> after{};
};

struct ComparedEvent {
  std::string name;
  ComparedRow total{};              // a side is absent if the event was not watched there
  std::vector<ComparedRow> rows{};  // those with labels, the largest change first
};

// At least one side is there.
struct ComparedGauge {
  std::optional<Gauge> before{};
  std::optional<Gauge> after{};
  bool is_partial = false;  // on either side, some of the processes lack it

  // The later side that is there.
  [[nodiscard]] const Gauge& latest() const;
};

// At least one side is there. Their commands and services may differ, and their runtimes do not.
struct ComparedProcess {
  std::optional<ProcessGroup> before{};
  std::optional<ProcessGroup> after{};
  std::vector<ComparedEvent> events{};
  ComparedRow stopped{};  // its pauses or its polled time; a side is absent if it has neither
  std::vector<ComparedGauge> gauges{};

  // Otherwise `stopped` only repeats gc_pause.
  [[nodiscard]] bool has_more_than_gc_pauses() const;

  // The later side that is there.
  [[nodiscard]] const ProcessGroup& latest() const;
};

struct ComparedReport {
  std::string name;  // of its file
  double seconds = 0;
  std::optional<std::int64_t> started_unix_ms{};
  Losses lost{};
  std::vector<Notice> notices{};
  Losses lost_by_nobody{};
  std::vector<BlindSpot> blind_spots{};
  std::vector<std::string> method_filters{};
  Wholeness wholeness{};
};

struct Comparison {
  ComparedReport before;
  ComparedReport after;
  std::vector<ComparedProcess> processes{};  // pairs first
  std::vector<Notice> warnings{};            // why a change may not be what it seems
};

Comparison compare_reports(const Snapshot& before, const Snapshot& after,
                           std::string before_name = "before", std::string after_name = "after");

}  // namespace hookline
