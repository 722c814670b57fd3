#include "model/snapshot.h"

#include <algorithm>
#include <limits>

namespace hookline {
namespace {

void add_durations(Durations& sum, const Durations& more) {
  if (sum.sampled || more.sampled) sum.sampled = capped_sum(sum.timed(), more.timed());
  sum.total_ns = capped_sum(sum.total_ns, more.total_ns);
  sum.max_ns = std::max(sum.max_ns, more.max_ns);
  sum.open_at_exit.add(more.open_at_exit);
  if (sum.only_in_total != 0 || more.only_in_total != 0) {
    // Percentiles of some of the spans would pass for those of all.
    sum.only_in_total = capped_sum(capped_sum(sum.only_in_total, sum.samples()),
                                   capped_sum(more.only_in_total, more.samples()));
    sum.histogram.clear();
    sum.stated.reset();
    sum.max_ns = 0;
  } else if (!sum.stated && !more.stated) {
    for (const auto& [middle, samples] : more.histogram)
      sum.histogram[middle] = capped_sum(sum.histogram[middle], samples);
  } else if (sum.samples() == 0) {
    sum.stated = more.stated;
    sum.histogram = more.histogram;
  } else if (more.samples() != 0) {
    sum.stated = StatedDurations{capped_sum(sum.samples(), more.samples())};
    sum.histogram.clear();
  }
}

std::uint64_t count_trapped(const Row& row) {
  const bool is_probed = row.source != RowSource::counter && row.source != RowSource::events;
  return row.trapped.value_or(is_probed ? row.count : 0);
}

}  // namespace

void OpenAtExit::add(const OpenAtExit& other) {
  count = capped_sum(count, other.count);
  max_ns = std::max(max_ns, other.max_ns);
}

std::uint64_t Durations::samples() const {
  std::uint64_t total = stated ? stated->samples : 0;
  for (const auto& [middle, count] : histogram) total = capped_sum(total, count);
  return total;
}

std::optional<double> Durations::percentile(unsigned percent) const {
  const std::uint64_t total = samples();
  if (total == 0) return std::nullopt;
  if (stated) {
    if (percent == 50 && stated->p50_ns) return in_seconds(*stated->p50_ns);
    if (percent == 99 && stated->p99_ns) return in_seconds(*stated->p99_ns);
    return std::nullopt;
  }
  const std::uint64_t rank = total / 100 * percent + (total % 100 * percent + 99) / 100;
  std::uint64_t seen = 0;
  for (const auto& [middle, count] : histogram) {
    seen = capped_sum(seen, count);
    if (seen >= rank && rank < total) return in_seconds(std::min(middle, max_ns));
  }
  return max_seconds();
}

double Durations::percentile_seconds(unsigned percent) const {
  return percentile(percent).value_or(std::numeric_limits<double>::quiet_NaN());
}

void Row::add(const Row& other) {
  if (durations) durations->only_in_total = only_in_total();
  if (trapped || other.trapped) trapped = capped_sum(count_trapped(*this), count_trapped(other));
  if (source != other.source) source = RowSource::unknown;
  count = capped_sum(count, other.count);
  if (other.self_ns) self_ns = capped_sum(self_ns.value_or(0), *other.self_ns);
  if (other.observed_fraction)
    observed_fraction = std::min(observed_fraction.value_or(1), *other.observed_fraction);
  for (const auto& [field, amount] : other.sums) {
    // Wraps, as the kernel's sum does.
    sums[field] = static_cast<std::int64_t>(static_cast<std::uint64_t>(sums[field]) +
                                            static_cast<std::uint64_t>(amount));
  }
  stacks.insert(stacks.end(), other.stacks.begin(), other.stacks.end());
  holders.insert(holders.end(), other.holders.begin(), other.holders.end());
  if (!other.durations) return;
  Durations& sum = durations ? *durations : durations.emplace();
  if (other.only_in_total() == other.durations->only_in_total)
    add_durations(sum, *other.durations);
  else
    add_durations(
        sum,
        {.total_ns = other.durations->total_ns, .histogram = {}, .only_in_total = other.count});
}

const char* Row::path() const {
  if (source == RowSource::unknown) return "-";
  if (source == RowSource::events) return "events";
  return is_polled() ? "counter" : trapped ? "lane" : "uprobe";
}

std::uint64_t Row::only_in_total() const {
  if (!durations) return 0;
  return is_polled() ? count : durations->only_in_total;
}

std::uint64_t Row::timed() const {
  if (!durations) return 0;
  return is_polled() ? count : durations->timed();
}

std::optional<double> Row::timed_fraction() const {
  if (!durations || timed() >= count) return std::nullopt;
  // Wide enough that a saved fraction gives the same count again.
  return static_cast<double>(static_cast<long double>(timed()) / count);
}

bool Row::is_estimate() const {
  return durations && durations->sampled.value_or(0) != 0 && timed_fraction();
}

void CutTime::add(const CutTime& other) {
  total_ns = capped_sum(total_ns, other.total_ns);
  max_ns = std::max(max_ns, other.max_ns);
}

std::optional<std::uint64_t> LossReason::count_in(const Losses& lost) const {
  return std::visit([&lost](auto count) { return std::optional<std::uint64_t>{lost.*count}; },
                    member);
}

void LossReason::set_in(Losses& lost, std::uint64_t count) const {
  std::visit([&](auto target) { lost.*target = count; }, member);
}

void Losses::add(const Losses& other) {
  for (const LossReason& reason : loss_reasons) {
    if (const auto more = reason.count_in(other))
      reason.set_in(*this, capped_sum(reason.count_in(*this).value_or(0), *more));
  }
  cut_pauses = capped_sum(cut_pauses, other.cut_pauses);
  cut_stopped.add(other.cut_stopped);
  cut_gc_pause.add(other.cut_gc_pause);
}

void Losses::subtract(const Losses& other) {
  for (const LossReason& reason : loss_reasons) {
    if (const auto count = reason.count_in(*this))
      reason.set_in(*this, *count - std::min(*count, reason.count_in(other).value_or(0)));
  }
}

std::uint64_t Losses::total() const {
  std::uint64_t sum = 0;
  for (const LossReason& reason : loss_reasons)
    sum = capped_sum(sum, reason.count_in(*this).value_or(0));
  return sum;
}

bool Losses::operator==(const Losses& other) const {
  const auto is_same = [&](const LossReason& reason) {
    return reason.count_in(*this).value_or(0) == reason.count_in(other).value_or(0);
  };
  return std::ranges::all_of(loss_reasons, is_same) && cut_pauses == other.cut_pauses &&
         cut_stopped == other.cut_stopped && cut_gc_pause == other.cut_gc_pause;
}

std::optional<double> ProcessReport::gc_pause_fraction() const {
  std::optional<double> fraction;
  for (const Row& row : rows) {
    if (row.kind() == EventKind::gc_pause && row.durations && seconds > 0) {
      fraction = fraction.value_or(0) + row.durations->total_seconds() / seconds;
    }
  }
  return fraction;
}

Losses Snapshot::lost() const {
  Losses total = lost_by_nobody;
  for (const ProcessReport& process : processes) total.add(process.lost);
  return total;
}

}  // namespace hookline
