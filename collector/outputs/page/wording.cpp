#include "outputs/page/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

std::string short_command(const std::string& command) { return shorten(printable(command), 60); }

std::string format_utc(std::int64_t unix_ms, const char* pattern) {
  constexpr std::int64_t year_10000_ms = 253'402'300'800'000;
  const std::time_t seconds = unix_ms / 1000;
  std::tm parts{};
  if (unix_ms < 0 || unix_ms >= year_10000_ms || gmtime_r(&seconds, &parts) == nullptr) return "";
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

}  // namespace

std::string counted(std::uint64_t count, std::string_view noun) {
  const char* const plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : plural);
}

std::string plain_share(double fraction) {
  if (fraction >= 9.995) return fmt::format("{:.0f}%", 100 * fraction);
  return fraction > 0 && fraction < 0.0001 ? "<0.01%" : format_share(fraction);
}

std::string format_moment(std::uint64_t ns) {
  const std::uint64_t ms = ns / 1'000'000 + (ns % 1'000'000 >= 500'000 ? 1 : 0);
  const std::uint64_t seconds = ms / 1000;
  if (seconds < 120) return fmt::format("{}.{:03} s", seconds, ms % 1000);
  return fmt::format("{}{} min {}.{:03} s",
                     seconds < 3600 ? "" : fmt::format("{} h ", seconds / 3600), seconds / 60 % 60,
                     seconds % 60, ms % 1000);
}

std::string format_date(std::int64_t unix_ms) { return format_utc(unix_ms, "%F %T UTC"); }

std::string format_clock(std::int64_t unix_ms) {
  const std::string time = format_utc(unix_ms, "%T");
  return time.empty() ? "" : fmt::format("{}.{:03} UTC", time, unix_ms % 1000);
}

const std::string& title_of_process(const ProcessReport& process) {
  return process.service && !process.service->empty() ? *process.service : process.command;
}

std::string process_name(const Snapshot& snapshot, const ProcessReport& process) {
  const bool has_twin = std::ranges::any_of(snapshot.processes, [&](const ProcessReport& other) {
    return other.pid == process.pid && other.runtime != process.runtime;
  });
  return fmt::format("{} (pid {}{})", short_command(title_of_process(process)), process.pid,
                     has_twin ? ", " + short_command(process.runtime) : "");
}

std::string process_name(const ComparedProcess& process) {
  const ProcessGroup& latest = process.latest();
  const bool is_renamed = process.before && process.before->command != latest.command;
  return fmt::format("{}{} ({})", is_renamed ? short_command(process.before->command) + " → " : "",
                     short_command(latest.name()), short_command(latest.runtime));
}

}  // namespace hookline
