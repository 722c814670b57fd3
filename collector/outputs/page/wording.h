// Phrases that the parts of a page share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/snapshot.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

// "1 pause", "1,200 pauses", "2 processes".
std::string counted(std::uint64_t count, std::string_view noun);

// As format_share, but never with an exponent.
std::string plain_share(double fraction);

// What stands before a figure of this gauge: "≤ " if that is an upper bound.
inline std::string bound_mark(const Gauge& gauge) { return gauge.is_upper_bound ? "≤ " : ""; }

// Of a time since the report's start: "1.234 s", "2 min 5.000 s".
std::string format_moment(std::uint64_t ns);

// "2026-01-31 09:30:00 UTC" and "09:30:00.250 UTC". Empty outside the years 1970 to 9999.
std::string format_date(std::int64_t unix_ms);
std::string format_clock(std::int64_t unix_ms);

// Its service, or its command if it has none. These are the target's own bytes.
const std::string& title_of_process(const ProcessReport& process);

// Printable and short. The runtime is named only where the process has several.
std::string process_name(const Snapshot& snapshot, const ProcessReport& process);
std::string process_name(const ComparedProcess& process);

}  // namespace hookline
