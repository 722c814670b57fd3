// Time on the clock that the BPF programs use, and durations as people write them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace hookline {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::nanoseconds;

// A time that a BPF program has read.
inline Clock::time_point moment_at(std::uint64_t nanoseconds) {
  return Clock::time_point{Nanoseconds{nanoseconds}};
}

inline std::uint64_t nanoseconds_at(Clock::time_point time) {
  return static_cast<std::uint64_t>(Nanoseconds{time.time_since_epoch()}.count());
}

inline double seconds_of(Nanoseconds duration) {
  return std::chrono::duration<double>{duration}.count();
}

// With what other tasks have done in this thread's stead.
Nanoseconds thread_cpu_time();
void add_to_thread_cpu_time(Nanoseconds work);

// Nothing if there is no such process.
std::optional<Nanoseconds> process_cpu_time(int pid);

// By the wall clock, as it is set now.
std::uint64_t unix_nanoseconds(Clock::time_point time);

// "10s", "1.5m", "250ms", "1h30m". Throws UsageError.
Nanoseconds parse_duration(std::string_view text);

// Three digits and a unit: "812 ns", "2.41 ms", "13.0 s".
std::string format_seconds(double seconds);

}  // namespace hookline
