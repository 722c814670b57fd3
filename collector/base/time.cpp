#include "base/time.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include "base/error.h"
#include "base/text.h"

namespace hookline {
namespace {

struct Unit {
  std::string_view name;
  double seconds;
};

thread_local Nanoseconds work_of_others{};

}  // namespace

Nanoseconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + Nanoseconds{time.tv_nsec} + work_of_others;
}

void add_to_thread_cpu_time(Nanoseconds work) { work_of_others += work; }

std::optional<Nanoseconds> process_cpu_time(int pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return std::chrono::seconds{time.tv_sec} + Nanoseconds{time.tv_nsec};
}

std::uint64_t unix_nanoseconds(Clock::time_point time) {
  const Nanoseconds age = Clock::now() - time;
  return static_cast<std::uint64_t>(
      (std::chrono::system_clock::now().time_since_epoch() - age).count());
}

Nanoseconds parse_duration(std::string_view text) {
  // A unit that begins another one comes after it.
  constexpr std::array<Unit, 8> units{{{"ns", 1e-9},
                                       {"us", 1e-6},
                                       {"µs", 1e-6},
                                       {"ms", 1e-3},
                                       {"s", 1},
                                       {"m", 60},
                                       {"h", 3600},
                                       {"d", 86400}}};
  constexpr double longest_seconds = 365 * 86400.0;

  double total = 0;
  for (std::string_view rest = trim(text); !rest.empty(); rest = trim(rest)) {
    double number = 0;
    const auto [stop, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), number, std::chars_format::fixed);
    rest = trim(rest.substr(static_cast<size_t>(stop - rest.data())));
    const auto* unit =
        std::ranges::find_if(units, [&rest](const Unit& u) { return consume(rest, u.name); });
    if (error != std::errc{} || unit == units.end() || !std::isfinite(number) || number < 0) {
      throw UsageError{
          "bad duration '{}': write a number and a unit (ms, s, m, h or d), such as 10s", text};
    }
    total += number * unit->seconds;
  }
  if (total < 1e-9 || total > longest_seconds) {
    throw UsageError{"bad duration '{}': it must be more than zero and at most 365d", text};
  }
  return Nanoseconds{std::llround(total * 1e9)};
}

std::string format_seconds(double seconds) {
  constexpr std::array<Unit, 6> units{
      {{"ns", 1e-9}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"h", 3600}}};
  const auto* unit = std::find_if(units.begin(), units.end() - 1,
                                  [seconds](const Unit& u) { return seconds / u.seconds < 999.5; });
  const double value = seconds / unit->seconds;
  const int decimals =
      unit == units.begin() ? 0 : (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return fmt::format("{:.{}f} {}", value, decimals, unit->name);
}

}  // namespace hookline
