#include "report/snapshot.h"

#include <algorithm>

namespace hookline {

std::uint64_t Durations::samples() const {
  std::uint64_t total = 0;
  for (const auto& [middle, count] : histogram) total += count;
  return total;
}

double Durations::percentile_seconds(unsigned percent) const {
  const std::uint64_t total = samples();
  const std::uint64_t rank = (total * percent + 99) / 100;
  std::uint64_t seen = 0;
  for (const auto& [middle, count] : histogram) {
    seen += count;
    if (seen >= rank && rank < total) return in_seconds(std::min(middle, max_ns));
  }
  return max_seconds();
}

void Row::add(const Row& other) {
  if (trapped || other.trapped)
    trapped = trapped.value_or(count) + other.trapped.value_or(other.count);
  count += other.count;
  if (other.self_ns) self_ns = self_ns.value_or(0) + *other.self_ns;
  if (other.observed_fraction)
    observed_fraction = std::min(observed_fraction.value_or(1), *other.observed_fraction);
  for (const auto& [field, amount] : other.sums) {
    // Wraps, as the kernel's sum does.
    sums[field] = static_cast<std::int64_t>(static_cast<std::uint64_t>(sums[field]) +
                                            static_cast<std::uint64_t>(amount));
  }
  if (!other.durations) return;
  if (!durations) durations.emplace();
  if (durations->sampled || other.durations->sampled)
    durations->sampled = durations->timed() + other.durations->timed();
  durations->total_ns += other.durations->total_ns;
  durations->max_ns = std::max(durations->max_ns, other.durations->max_ns);
  for (const auto& [middle, samples] : other.durations->histogram)
    durations->histogram[middle] += samples;
}

std::optional<double> Row::timed_fraction() const {
  if (!durations || durations->timed() >= count) return std::nullopt;
  return static_cast<double>(durations->timed()) / static_cast<double>(count);
}

void Losses::add(const Losses& other) {
  ring_full += other.ring_full;
  map_full += other.map_full;
  unreadable_string += other.unreadable_string;
  unpaired += other.unpaired;
}

std::optional<double> ProcessReport::gc_pause_fraction() const {
  std::optional<double> fraction;
  for (const Row& row : rows) {
    if (row.name == "gc_pause" && row.durations && seconds > 0) {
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
