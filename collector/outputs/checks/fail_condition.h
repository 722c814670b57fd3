// What --fail-if takes, such as 'gc_pause.p99 > 50ms'.
// docs/reference/conditions.md has the grammar.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

struct FailCondition {
  enum class Measure : std::uint8_t {
    count,
    rate,
    share,
    total,
    self,
    percentile,
    max,
    sum,
    lost,
    min,
    last
  };
  enum class Relation : std::uint8_t { above, at_least, below, at_most, equal, unequal };

  // What the limit applies to: the measure, or its change from one report to another.
  enum class Basis : std::uint8_t { value, difference, ratio };

  // Only the report can tell what `my.queue.max > +10%` is about.
  enum class Subject : std::uint8_t { event, gauge, either };

  std::string text;
  std::string event{};  // or gauge; none for losses
  Subject subject = Subject::event;
  std::string runtime{};  // if only the listed processes of this runtime are meant
  Labels selector{};      // each value is a text or a glob
  Measure measure = Measure::count;
  unsigned percent = 0;  // of a percentile
  std::string field{};   // of a sum; or the reason of a loss, unless all are meant
  Relation relation = Relation::above;
  Basis basis = Basis::value;
  double limit = 0;  // in seconds, in events each second, as a fraction, in bytes, or plain

  [[nodiscard]] bool is_of_gauge() const { return subject == Subject::gauge; }
  [[nodiscard]] bool is_of_pauses() const { return is_about("gc_pause") || is_about("vm_pause"); }
  [[nodiscard]] bool is_of_time() const;
  [[nodiscard]] bool is_about(std::string_view row_name) const;
  [[nodiscard]] bool selects(const Labels& labels) const;
  // Nothing if the reason that it names is not known there.
  [[nodiscard]] std::optional<std::uint64_t> losses_in(const Losses& lost) const;
  [[nodiscard]] bool holds_for(double figure) const;

  // Nothing if it holds for some figures of this range, and not for others.
  [[nodiscard]] std::optional<bool> holds_between(double least, double most) const;
};

// Whether one of the labels has this name, and a value that is or matches this text or glob.
bool has_label(const Labels& labels, const Labels::value_type& wanted);

// Throws UsageError.
FailCondition parse_fail_condition(std::string_view text);

// " (did you mean 'gc'?)", or nothing.
std::string hint_at_nearest(std::string_view typed, const std::vector<std::string>& names);

}  // namespace hookline
