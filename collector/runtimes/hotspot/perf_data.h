// HotSpot's performance counters, which jstat reads too: a header and a list of named values in one
// block of memory. The block is untrusted, and everything here is safe on any bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace hookline::hotspot {

inline constexpr size_t perf_header_bytes = 32;
inline constexpr size_t max_perf_bytes = size_t{2} << 20U;  // the most that a JVM allows

// From a block's header: how much of it is in use. Nothing until the JVM says that it may be read.
// Throws Error if it is no such header.
std::optional<size_t> perf_bytes_in_use(std::string_view header);

// Where each counter lies. A JVM has made all that matter by the time it has started.
class PerfIndex {
 public:
  // It keeps views of the block. Throws Error.
  explicit PerfIndex(std::string_view block);

  // The offset of a 64-bit counter.
  [[nodiscard]] std::optional<size_t> find_number(std::string_view name) const;
  // Empty if there is none.
  [[nodiscard]] std::string_view text(std::string_view name) const;

 private:
  std::map<std::string_view, size_t> numbers_;
  std::map<std::string_view, std::string_view> texts_;
};

// Throws Error for a value that no JVM reaches, so that a few can be added without overflow.
std::uint64_t perf_number_at(std::string_view block, size_t offset);

}  // namespace hookline::hotspot
