#include "binary/code/frames.h"

#include <algorithm>

namespace hookline {
namespace {

// The start of .eh_frame_hdr. A table of rows follows, sorted by function.
struct FrameIndex {
  std::uint8_t version;
  std::uint8_t pointer_encoding;
  std::uint8_t count_encoding;
  std::uint8_t row_encoding;
  std::int32_t frames;
  std::uint32_t count;
};

// Both are distances from the index.
struct FrameRow {
  std::int32_t function;
  std::int32_t description;
};

// The start of a frame description entry. Its rules follow some further data.
struct FrameDescription {
  std::uint32_t length;  // of all that follows this member
  std::uint32_t common_part;
  std::int32_t start;  // a distance from this member, or an address
  std::uint32_t size;
};

// Every linker writes these: 32-bit numbers, and rows relative to the index.
bool has_usual_encodings(const FrameIndex& index) {
  return index.version == 1 && (index.pointer_encoding & 0x7U) == 0x3 &&
         index.count_encoding == 0x03 && index.row_encoding == 0x3b;
}

// The rules of a function begin by stepping over its first instruction, if it has any rules. Those
// of a part first restate the frame that it shares.
bool restates_frame(std::uint8_t first_rule) {
  constexpr std::uint8_t last_long_advance = 4;
  constexpr std::uint8_t undefined_register = 7;
  const bool is_short_advance = first_rule >> 6U == 1;
  return first_rule > last_long_advance && first_rule != undefined_register && !is_short_advance;
}

std::optional<Fragment> read_fragment(const Image& image, Address start, Address description) {
  const auto head = image.number<FrameDescription>(description);
  const auto stated = static_cast<Address>(std::int64_t{head.start});
  if (stated != start && description + offsetof(FrameDescription, start) + stated != start)
    return std::nullopt;
  const Address further_data = description + sizeof head;
  const Address rules = further_data + 1 + image.number<std::uint8_t>(further_data);
  return Fragment{{start, start + head.size},
                  rules < description + sizeof head.length + head.length &&
                      restates_frame(image.number<std::uint8_t>(rules))};
}

}  // namespace

std::optional<Fragment> find_fragment(const Image& image, Address address) {
  const auto& segments = image.elf().segments();
  const auto segment = std::ranges::find(segments, PT_GNU_EH_FRAME, &GElf_Phdr::p_type);
  if (segment == segments.end()) return std::nullopt;
  const auto index = image.number<FrameIndex>(segment->p_vaddr);
  if (!has_usual_encodings(index)) return std::nullopt;
  const auto place = [&](std::int32_t distance) {
    return segment->p_vaddr + static_cast<Address>(std::int64_t{distance});
  };

  std::optional<FrameRow> last_before;
  for (std::uint64_t low = 0, high = index.count; low < high;) {
    const std::uint64_t middle = (low + high) / 2;
    const auto row =
        image.number<FrameRow>(segment->p_vaddr + sizeof index + middle * sizeof(FrameRow));
    if (place(row.function) <= address) {
      last_before = row;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (!last_before) return std::nullopt;
  const auto fragment =
      read_fragment(image, place(last_before->function), place(last_before->description));
  return fragment && fragment->extent.contains(address) ? fragment : std::nullopt;
}

}  // namespace hookline
