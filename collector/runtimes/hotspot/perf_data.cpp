#include "runtimes/hotspot/perf_data.h"

#include <cstring>

#include "base/error.h"

namespace hookline::hotspot {
namespace {

// Both are in the machine's own byte order.
struct PerfHeader {
  std::uint32_t magic;
  std::uint8_t is_little_endian;
  std::uint8_t major_version;
  std::uint8_t minor_version;
  std::uint8_t is_readable;
  std::uint32_t used;
  std::uint32_t overflow;  // the size of the counters that found no room
  std::uint64_t modified;
  std::uint32_t first_entry;
  std::uint32_t entries;
};
static_assert(sizeof(PerfHeader) == perf_header_bytes);

struct PerfEntry {
  std::uint32_t size;
  std::uint32_t name_offset;
  std::uint32_t length;  // of a text; 0 for a number
  char type;
  std::uint8_t flags;
  std::uint8_t unit;
  std::uint8_t variability;
  std::uint32_t value_offset;
};

constexpr std::string_view perf_magic = "\xca\xfe\xc0\xc0";
constexpr size_t max_perf_entries = 10'000;
constexpr size_t max_perf_text_bytes = 256;
constexpr std::uint64_t max_perf_number = std::uint64_t{1} << 60U;

template <typename Struct>
Struct struct_at(std::string_view block, size_t offset) {
  if (offset > block.size() || block.size() - offset < sizeof(Struct))
    throw Error{"they are cut short"};
  Struct value{};
  std::memcpy(&value, block.data() + offset, sizeof value);
  return value;
}

std::string_view text_at(std::string_view entry, size_t offset) {
  if (offset >= entry.size()) throw Error{"an entry points outside itself"};
  const std::string_view text = entry.substr(offset, max_perf_text_bytes);
  return text.substr(0, text.find('\0'));
}

}  // namespace

std::optional<size_t> perf_bytes_in_use(std::string_view header) {
  if (header.size() < perf_header_bytes) return std::nullopt;
  const auto fields = struct_at<PerfHeader>(header, 0);
  if (fields.is_readable == 0) return std::nullopt;
  if (!header.starts_with(perf_magic)) throw Error{"they do not begin as HotSpot's do"};
  if (fields.major_version != 2)
    throw Error{"they are of version {}, and hookline reads version 2", fields.major_version};
  if (fields.used < perf_header_bytes || fields.used > max_perf_bytes)
    throw Error{"they claim {} bytes, and the limit is {} MiB", fields.used, max_perf_bytes >> 20U};
  if (fields.overflow != 0) throw Error{"some found no room; raise -XX:PerfDataMemorySize"};
  return fields.used;
}

PerfIndex::PerfIndex(std::string_view block) {
  const auto header = struct_at<PerfHeader>(block, 0);
  if (header.entries > max_perf_entries)
    throw Error{"they claim {} entries, and the limit is {}", header.entries, max_perf_entries};
  size_t offset = header.first_entry;
  // A library may add counters at any time, so the last entries may lie past the block, or be
  // blank.
  for (size_t number = 0; number < header.entries && offset < block.size(); ++number) {
    const auto fields = struct_at<PerfEntry>(block, offset);
    if (fields.size == 0) break;
    if (fields.size < sizeof fields || fields.size > block.size() - offset)
      throw Error{"an entry has an impossible size"};
    const std::string_view entry = block.substr(offset, fields.size);
    const std::string_view name = text_at(entry, fields.name_offset);
    if (fields.type == 'J' && fields.length == 0) {
      struct_at<std::uint64_t>(entry, fields.value_offset);
      numbers_.emplace(name, offset + fields.value_offset);
    } else if (fields.type == 'B' && fields.length != 0) {
      texts_.emplace(name, text_at(entry, fields.value_offset));
    }
    offset += fields.size;
  }
}

std::optional<size_t> PerfIndex::find_number(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? std::nullopt : std::optional{found->second};
}

std::string_view PerfIndex::text(std::string_view name) const {
  const auto found = texts_.find(name);
  return found == texts_.end() ? std::string_view{} : found->second;
}

std::uint64_t perf_number_at(std::string_view block, size_t offset) {
  const auto value = struct_at<std::uint64_t>(block, offset);
  if (value > max_perf_number) throw Error{"a counter is negative, or impossibly large"};
  return value;
}

}  // namespace hookline::hotspot
