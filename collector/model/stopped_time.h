// Stopped time is gc_pause plus vm_pause: all the time for which a runtime held its program still.
// No time is in both, so their rows add up.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "model/snapshot.h"

namespace hookline {

// The name of the sum, in a comparison and in a condition of --fail-if.
inline constexpr const char* stopped_time = "stopped";

// The sum of the pauses of both kinds, if either kind was watched.
std::optional<Row> sum_of_pauses(std::span<const Row> rows);

// The stopped time that was polled, unless the process has rows of pauses, which tell more.
std::optional<std::uint64_t> polled_stopped_ns(const ProcessReport& process);

// At most 1, although a counter takes in a pause as a whole, with any part before the watch.
double polled_share(std::uint64_t stopped_ns, double watched_seconds);

// A kind of pause that this runtime has and that these rows lack, if there is one.
std::optional<EventKind> unwatched_pause(bool has_vm_pauses, std::span<const Row> rows);

// The share of the watch that pauses are known to have taken, of whichever kinds were watched.
// Polled stopped time is of both kinds.
std::optional<double> paused_share(const ProcessReport& process);

// The same, but only if every kind of pause was watched, all the time.
std::optional<double> stopped_fraction(const ProcessReport& process);

// Otherwise paused_share is only a lower bound.
bool is_stopped_time_whole(const ProcessReport& process);

}  // namespace hookline
