// A row as a saved report has it, and the Row that its figures stand for.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/snapshot.h"

namespace hookline {

struct SavedRow {
  Row row;
  std::optional<std::uint64_t> total_ns, p50_ns, p99_ns, max_ns, sampled;
  std::optional<double> timed_fraction;
  std::map<std::uint64_t, std::uint64_t> histogram;
  std::string path;
  std::optional<std::uint64_t> trapped;
  OpenAtExit open_at_exit;
  bool is_total_only = false;

  // Throws WrongJsonValue.
  Row finish();

 private:
  [[nodiscard]] bool tells_single_durations() const;
  [[nodiscard]] RowSource source() const;
  [[nodiscard]] std::uint64_t stated_timed() const;
  [[nodiscard]] bool agrees_with_stated_figures(const Durations& durations) const;
};

}  // namespace hookline
