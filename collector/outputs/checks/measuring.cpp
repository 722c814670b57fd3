#include "outputs/checks/measuring.h"

#include <fmt/format.h>
#include <hookline_bpf/abi.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "model/figures.h"
#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

Measured explain_no_row(const FailCondition& condition, std::span<const Row> rows) {
  SeenLabels seen;
  for (const Row& row : rows) seen.add(row.labels);
  return seen.explain_no_match(condition);
}

// Why the event has no such measure at all, or nothing.
std::string explain_misfit(const FailCondition& condition, const Row& total) {
  if (condition.measure == Asked::count || condition.measure == Asked::rate) return "";
  if (condition.measure == Asked::sum) {
    if (total.count == 0 || total.sums.contains(condition.field)) return "";
    std::set<std::string> fields;
    for (const auto& [field, sum] : total.sums) fields.insert(field);
    return fmt::format("{} has no sum '{}'{}", condition.event, condition.field,
                       offer(condition.field, fields));
  }
  if (!total.durations) return condition.event + " has no duration; test its count or its rate";
  if (condition.measure == Asked::self && !total.self_ns &&
      kind_of(condition.event) != EventKind::method)
    return condition.event + " has no self time; test its total";
  return "";
}

// Of a label that was too long to keep, only the start is known.
bool may_have_had_label(const Row& row, const std::pair<std::string, std::string>& wanted) {
  const std::string_view fixed =
      std::string_view{wanted.second}.substr(0, wanted.second.find_first_of("*?[\\"));
  return std::ranges::any_of(row.labels, [&](const auto& label) {
    if (label.first != wanted.first || !label.second.ends_with(cut_text_mark)) return false;
    const std::string_view known =
        std::string_view{label.second}.substr(0, label.second.size() - cut_text_mark.size());
    return fixed.starts_with(known) || (fixed != wanted.second && known.starts_with(fixed));
  });
}

struct Bounds {
  double least;
  double most;
};

// Of the histogram's bucket that holds this duration.
Bounds bounds_of_bucket(std::uint64_t nanoseconds, const Durations& durations) {
  const std::uint64_t width =
      std::max<std::uint64_t>(std::bit_floor(nanoseconds) / HL_SUB_BUCKETS, 1);
  const std::uint64_t first = nanoseconds - nanoseconds % width;
  return {in_seconds(std::min(first, durations.max_ns)),
          in_seconds(std::min(first + (width - 1), durations.max_ns))};
}

// The duration at this rank, from 1, among the timed spans. Beyond them anything is possible.
Bounds duration_at_rank(const Durations& durations, double rank) {
  const auto samples = static_cast<double>(durations.samples());
  if (rank < 1) return {0, 0};
  if (rank > samples) return {unbounded, unbounded};
  if (rank == samples) return {durations.max_seconds(), durations.max_seconds()};
  double seen = 0;
  for (const auto& [middle, count] : durations.histogram) {
    seen += static_cast<double>(count);
    if (seen >= rank) return bounds_of_bucket(middle, durations);
  }
  return {0, durations.max_seconds()};
}

// A counter can gain the time of a span that it counted before the watch.
bool has_only_total(const Row& row) {
  return row.only_in_total() != 0 ||
         (row.count == 0 && row.durations && row.durations->total_ns != 0);
}

// The rows that a condition selects, and all that could be missing from them.
class Gauging {
 public:
  Gauging(const FailCondition& condition, const Watched& watched, std::span<const Row> event)
      : condition_{condition}, seconds_{watched.seconds} {
    for (const Row& row : event) sort_in(row);
    sum_ = sum_of_rows(selected_);
    durations_ = sum_.durations.value_or(Durations{});
    // The labels of a cut pause are not known.
    if (condition.selector.empty() && condition.event == stopped_time)
      cut_ = watched.lost.cut_stopped;
    if (condition.selector.empty() && kind_of(condition.event) == EventKind::gc_pause)
      cut_ = watched.lost.cut_gc_pause;
    if (const auto fraction = sum_of_rows(event).observed_fraction) {
      miss(unbounded,
           fmt::format("it was observed for only {} of the time, which is not the share of its "
                       "events; record it with --max-overhead off",
                       format_share(*fraction)));
    }
    // A process does not say which of its events it lost.
    const auto miss_lost = [this](std::uint64_t lost, const char* why) {
      if (lost != 0)
        miss(static_cast<double>(lost),
             fmt::format("it lost {} events {}", with_commas(lost), why));
    };
    miss_lost(watched.lost.map_full, "as map_full; raise --max-rows, unless its lane was full");
    miss_lost(watched.lost.unreadable_string,
              "as unreadable_string; leave the event with the bad argument out of --events");
    miss_lost(watched.lost.unwatched.value_or(0),
              "as unwatched, which its runtime counted and no probe saw; record it again");
  }

  void miss(double events, std::string why) {
    uncounted_ += events;
    reasons_.insert(std::move(why));
  }

  // Whether it is certain that no event had the labels.
  [[nodiscard]] bool is_surely_empty() const {
    return sum_.count == 0 && !has_only_total(sum_) && uncounted_ == 0 && unlabelled_.count == 0;
  }

  Measured measure() {
    Measured measured = find_range();
    if (condition_.measure == Asked::rate || condition_.measure == Asked::share) {
      if (seconds_ <= 0) return {Found::unknown, "it was watched for no time"};
      measured.least /= seconds_;
      measured.most /= seconds_;
      if (measured.seen) *measured.seen /= seconds_;
    }
    if (sum_.count == 0) measured.seen.reset();
    if (measured.kind == Found::figure)
      measured.why = fmt::to_string(fmt::join(reasons_, "; also, "));
    return measured;
  }

 private:
  static Measured range(double least, double most, std::optional<double> seen) {
    return {Found::figure, "", least, most, seen};
  }

  void sort_in(const Row& row) {
    has_estimates_ = has_estimates_ || has_sampled_times(row);
    // A span that never ended lacks the labels of its end.
    const auto might_fit = [&row](const auto& label) {
      return has_label(row.labels, label) ||
             (count_untimed(row) != 0 && has_label(row.labels, {label.first, ""}));
    };
    const auto might_have_fit = [&row](const auto& label) {
      return has_label(row.labels, label) || may_have_had_label(row, label);
    };
    if (condition_.selects(row.labels)) {
      selected_.push_back(row);
    } else if (is_overflow(row)) {
      unlabelled_.add(row);
      reasons_.insert(
          "its overflow row may hold more with these labels; raise --max-rows, unless its lane was "
          "full");
    } else if (std::ranges::all_of(condition_.selector, might_have_fit)) {
      unlabelled_.add(row);
      reasons_.insert("a label that was too long to keep may have matched; match it by its start");
    } else if (std::ranges::all_of(condition_.selector, might_fit)) {
      miss(static_cast<double>(count_untimed(row)),
           "spans that never ended lack the labels of their end; watch until they have ended");
    }
  }

  Measured find_range() {
    if (condition_.measure == Asked::count || condition_.measure == Asked::rate) {
      const auto count = static_cast<double>(sum_.count);
      return range(count, count + static_cast<double>(unlabelled_.count) + uncounted_, count);
    }
    explain_untimed();
    if (condition_.measure == Asked::sum) return range_of_sum();
    if (condition_.measure == Asked::self) return range_of_self();
    if ((condition_.measure == Asked::percentile || condition_.measure == Asked::max) &&
        (has_only_total(sum_) || has_only_total(unlabelled_))) {
      return {Found::unknown, fmt::format("the runtime tells only the total time of {}, and no "
                                          "single duration; test its count, rate, total or share",
                                          condition_.event)};
    }
    if (condition_.measure == Asked::percentile) return range_of_percentile();
    if (condition_.measure == Asked::max)
      return range(in_seconds(std::max(durations_.max_ns, cut_.max_ns)), longest_possible(),
                   if_timed(durations_.max_seconds()));
    return range_of_total();
  }

  void explain_untimed() {
    const std::uint64_t untimed = count_untimed(sum_);
    if (untimed == 0 || sum_.observed_fraction) return;
    if (has_sampled_times(sum_)) {
      if (condition_.measure == Asked::sum) return;
      reasons_.insert(fmt::format("only {} of its {} calls were timed; record it with --timing all",
                                  with_commas(sum_.count - untimed), with_commas(sum_.count)));
    } else if (count_lost_durations(sum_) == 0) {
      if (condition_.measure == Asked::sum) return;
      reasons_.insert(fmt::format(
          "{} of its {} spans were still open when it exited, after up to {}; select others by "
          "their labels, or test a count",
          with_commas(untimed), with_commas(sum_.count),
          format_seconds(in_seconds(durations_.open_at_exit.max_ns))));
    } else {
      reasons_.insert(fmt::format(
          "{} of its {} spans did not end, or lost their duration; watch until they have ended, or "
          "test a count",
          with_commas(untimed), with_commas(sum_.count)));
    }
  }

  [[nodiscard]] std::optional<double> if_timed(double seconds) const {
    return durations_.samples() != 0 || has_only_total(sum_) ? std::optional{seconds}
                                                             : std::nullopt;
  }

  // Whether every span has a duration, or was open at the exit and so has a limit on it.
  [[nodiscard]] bool is_all_bounded() const {
    return uncounted_ == 0 && count_lost_durations(sum_) == 0 &&
           count_lost_durations(unlabelled_) == 0;
  }

  [[nodiscard]] OpenAtExit open_at_exit() const {
    OpenAtExit open = durations_.open_at_exit;
    if (unlabelled_.durations) open.add(unlabelled_.durations->open_at_exit);
    return open;
  }

  [[nodiscard]] double most_time_open() const {
    const OpenAtExit open = open_at_exit();
    return static_cast<double>(open.count) * in_seconds(open.max_ns);
  }

  [[nodiscard]] double longest_possible() const {
    if (!is_all_bounded()) return unbounded;
    return std::max({durations_.max_seconds(), in_seconds(open_at_exit().max_ns),
                     unlabelled_.durations ? unlabelled_.durations->max_seconds() : 0});
  }

  [[nodiscard]] double largest_total() const {
    if (!is_all_bounded()) return unbounded;
    return durations_.total_seconds() + most_time_open() +
           (unlabelled_.durations ? unlabelled_.durations->total_seconds() : 0);
  }

  // An amount can be negative, and can come with the end of a span.
  [[nodiscard]] Measured range_of_sum() const {
    const auto found = sum_.sums.find(condition_.field);
    const double sum = found == sum_.sums.end() ? 0 : static_cast<double>(found->second);
    return reasons_.empty() ? range(sum, sum, sum) : range(-unbounded, unbounded, sum);
  }

  [[nodiscard]] Measured range_of_total() const {
    if (sum_.self_ns && selected_.size() > 1) {
      return {Found::unknown,
              "one method's total includes another's; test self, or pick one with {method=NAME}"};
    }
    // An estimate can be too high, but the longest call was really timed.
    const double least =
        has_sampled_times(sum_) ? durations_.max_seconds() : durations_.total_seconds();
    return range(least + in_seconds(cut_.total_ns), largest_total(),
                 if_timed(durations_.total_seconds()));
  }

  Measured range_of_self() {
    const double self = in_seconds(sum_.self_ns.value_or(0));
    if (!has_estimates_) {
      const double most = self + in_seconds(unlabelled_.self_ns.value_or(0)) + most_time_open();
      if (!is_all_bounded()) return range(self, unbounded, if_timed(self));
      return range(self, most, if_timed(self));
    }
    if (!has_sampled_times(sum_))
      reasons_.insert("the times of what it called are estimates; record it with --timing all");
    return range(0, largest_total(), if_timed(self));
  }

  // The spans with no known duration may all be the shortest, or all the longest.
  Measured range_of_percentile() {
    const std::optional<double> seen = durations_.percentile(condition_.percent);
    const double unknown = static_cast<double>(count_untimed(sum_)) +
                           static_cast<double>(unlabelled_.count) + uncounted_;
    if (seen && unknown == 0) return range_of_bucket(*seen);
    if (has_sampled_times(sum_) || unknown == unbounded) return range(0, unbounded, seen);
    const double spans = static_cast<double>(durations_.samples()) + unknown;
    const double rank = std::ceil(spans * condition_.percent / 100);
    const double most = std::min(duration_at_rank(durations_, rank).most, longest_possible());
    if (!durations_.stated) return range(shortest_at_rank(rank, unknown), most, seen);
    reasons_.insert(
        "the report has no histograms, so it knows only p50 and p99 of single rows; pick one by "
        "its labels, test max, or record it anew");
    return range(0, most, seen);
  }

  // Of the spans with no known duration, one that the watch cut has a known minimum.
  [[nodiscard]] double shortest_at_rank(double rank, double unknown) const {
    if (cut_.max_ns == 0) return duration_at_rank(durations_, rank - unknown).least;
    Durations with_cut = durations_;
    ++with_cut.histogram[cut_.max_ns];
    with_cut.max_ns = std::max(with_cut.max_ns, cut_.max_ns);
    return duration_at_rank(with_cut, rank - (unknown - 1)).least;
  }

  // Of a percentile whose spans all have a duration. Only the longest of those is known exactly.
  Measured range_of_bucket(double seen) {
    const auto samples = static_cast<double>(durations_.samples());
    if (std::ceil(samples * condition_.percent / 100) == samples) return range(seen, seen, seen);
    const auto nanoseconds = static_cast<std::uint64_t>(std::min(std::round(seen * 1e9), 0x1p63));
    const auto [least, most] = bounds_of_bucket(nanoseconds, durations_);
    reasons_.insert(fmt::format(
        "a percentile is known only to its bucket, which is from {} to {}; move the limit further "
        "from the figure, or test max",
        format_seconds(least), format_seconds(most)));
    return {Found::figure, "", least, most, seen, true};
  }

  const FailCondition& condition_;
  double seconds_;
  std::vector<Row> selected_;
  Row sum_;
  Durations durations_;
  CutTime cut_;
  Row unlabelled_;  // what was counted, and may belong to the selected rows
  double uncounted_ = 0;
  bool has_estimates_ = false;  // in any row of the event
  std::set<std::string> reasons_;
};

std::string explain_cut_pause(const Losses& lost) {
  if (lost.cut_stopped.max_ns == 0)
    return "a pause of unknown length was cut by the start or the end of the watch; record it "
           "again";
  return fmt::format(
      "a pause of at least {} was cut by the start or the end of the watch; record it again",
      format_seconds(in_seconds(lost.cut_stopped.max_ns)));
}

// Of stopped, gc_pause or vm_pause.
Measured measure_polled_stops(const FailCondition& condition, const Watched& watched,
                              std::uint64_t stopped_ns, std::string blindness) {
  const bool is_of_share = condition.measure == Asked::share;
  if (condition.event != stopped_time || !condition.selector.empty() ||
      !(is_of_share || condition.measure == Asked::total)) {
    return {Found::unknown,
            "its stopped time was polled as one total, with no single pause and no purpose; test "
            "stopped.share or stopped.total"};
  }
  if (is_of_share && watched.seconds <= 0) return {Found::unknown, "it was watched for no time"};
  if (!watched.is_polled_time_whole) blindness = "not every process has all of its stopped time";
  if (watched.lost.cut_pauses != 0) blindness = explain_cut_pause(watched.lost);
  stopped_ns = capped_sum(stopped_ns, watched.lost.cut_stopped.total_ns);
  const double figure =
      is_of_share ? polled_share(stopped_ns, watched.seconds) : in_seconds(stopped_ns);
  if (blindness.empty()) return {Found::figure, "", figure, figure, figure};
  return {Found::figure, std::move(blindness), figure, unbounded, figure};
}

}  // namespace

void SeenLabels::add(const Labels& labels) {
  for (const auto& [name, value] : labels) {
    names.insert(name);
    values[name].insert(value);
  }
}

Measured SeenLabels::explain_no_match(const FailCondition& condition) const {
  std::string hint;
  for (const auto& [name, value] : condition.selector) {
    if (!names.contains(name)) {
      const bool needs_option = name == "class" && is_class_event(kind_of(condition.event));
      return {Found::unknown,
              fmt::format("{} has no label '{}'{}", condition.event, name,
                          needs_option ? " (record it with --classes)" : offer(name, names))};
    }
    if (hint.empty() && !values.at(name).contains(value)) hint = offer(value, values.at(name));
  }
  return {Found::no_row, fmt::format("no {} had these labels{}", condition.event, hint)};
}

std::string offer(const std::string& typed, const std::set<std::string>& names) {
  const std::string nearest = hint_at_nearest(typed, {names.begin(), names.end()});
  return nearest.empty() && !names.empty() && names.size() <= 12
             ? fmt::format(" (there is {})", fmt::join(names, ", "))
             : nearest;
}

Measured measure(const FailCondition& condition, const Watched& watched,
                 const std::string& blindness) {
  if (watched.polled_stopped_ns && condition.is_of_pauses())
    return measure_polled_stops(condition, watched, *watched.polled_stopped_ns, blindness);
  std::vector<Row> event;
  std::ranges::copy_if(watched.rows, std::back_inserter(event),
                       [&condition](const Row& row) { return condition.is_about(row.name); });
  if (event.empty()) return {Found::not_watched};
  const Row total = sum_of_rows(event);
  if (std::string why = explain_misfit(condition, total); !why.empty())
    return {Found::unknown, std::move(why)};

  Gauging gauging{condition, watched, event};
  if (!blindness.empty()) gauging.miss(unbounded, blindness);
  if (const auto lacking = unwatched_pause(watched.has_vm_pauses, event);
      lacking && condition.event == stopped_time) {
    gauging.miss(unbounded,
                 fmt::format("{0} was not watched; record it anew, with {0} in any --events",
                             name_of(*lacking)));
  }
  // A pause that was cut may have been a whole collection.
  const EventKind kind = event[0].kind();
  if (const std::uint64_t cut = watched.lost.cut_pauses;
      cut != 0 && (is_pause(kind) || kind == EventKind::gc || kind == EventKind::gc_cause))
    gauging.miss(static_cast<double>(cut), explain_cut_pause(watched.lost));
  if (total.count != 0) {
    Measured no_row = explain_no_row(condition, event);
    if (no_row.kind == Found::unknown && std::ranges::none_of(event, is_overflow)) return no_row;
    if (gauging.is_surely_empty()) return no_row;
  } else if (gauging.is_surely_empty()) {
    return {
        Found::no_event,
        fmt::format("no {} occurred", condition.event == stopped_time ? "pause" : condition.event)};
  }
  return gauging.measure();
}

}  // namespace hookline
