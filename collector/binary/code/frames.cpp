#include "binary/code/frames.h"

#include <algorithm>
#include <set>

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

Address beyond(Address base, std::int32_t distance) {
  return base + static_cast<Address>(std::int64_t{distance});
}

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
  if (beyond(0, head.start) != start &&
      beyond(description + offsetof(FrameDescription, start), head.start) != start)
    return std::nullopt;
  const Address further_data = description + sizeof head;
  const Address rules = further_data + 1 + image.number<std::uint8_t>(further_data);
  return Fragment{{start, start + head.size},
                  rules < description + sizeof head.length + head.length &&
                      restates_frame(image.number<std::uint8_t>(rules)),
                  description};
}

std::optional<FramePlace> last_in_linkers_index(const Image& image, Address table,
                                                Address address) {
  const auto index = image.number<FrameIndex>(table);
  if (!has_usual_encodings(index)) return std::nullopt;
  std::optional<FramePlace> last;
  for (std::uint64_t low = 0, high = index.count; low < high;) {
    const std::uint64_t middle = (low + high) / 2;
    const auto row = image.number<FrameRow>(table + sizeof index + middle * sizeof(FrameRow));
    if (beyond(table, row.function) <= address) {
      last = {beyond(table, row.function), beyond(table, row.description)};
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return last;
}

// Whether the descriptions with this common part give their starts as 32-bit distances. Its letters
// name the further data that it has, and R is that choice. Three small numbers precede the data.
bool has_relative_starts(const Image& image, Address common_part) {
  constexpr Address before_letters = 9;
  constexpr std::uint8_t signed_32_bit_distance = 0x1b;
  const std::string letters = image.text(common_part + before_letters);
  if (letters != "zR" && letters != "zPLR") return false;
  const Address data_size = common_part + before_letters + letters.size() + 1 + 3;
  return image.number<std::uint8_t>(data_size + image.number<std::uint8_t>(data_size)) ==
         signed_32_bit_distance;
}

std::vector<FramePlace> make_index(const Image& image) {
  std::vector<FramePlace> index;
  std::set<Address> usable_common_parts;
  const std::optional<Address> section = image.elf().section_address(".eh_frame");
  for (Address entry = section.value_or(0); section;) {
    const auto head = image.number<FrameDescription>(entry);
    if (head.length == 0) break;
    image.charge_memory(2 * sizeof(FramePlace));
    if (head.common_part == 0) {
      if (has_relative_starts(image, entry)) usable_common_parts.insert(entry);
    } else if (usable_common_parts.contains(entry + sizeof head.length - head.common_part)) {
      index.push_back({beyond(entry + offsetof(FrameDescription, start), head.start), entry});
    }
    entry += sizeof head.length + head.length;
  }
  std::ranges::sort(index, {}, &FramePlace::function);
  return index;
}

// Some toolchains, such as musl-gcc, do not ask the linker for an index.
std::optional<FramePlace> last_in_own_index(const Image& image, Address address) {
  std::optional<std::vector<FramePlace>>& index = image.frame_index();
  if (!index) index = make_index(image);
  const auto after = std::ranges::upper_bound(*index, address, {}, &FramePlace::function);
  return after == index->begin() ? std::nullopt : std::optional{*std::prev(after)};
}

}  // namespace

std::optional<Fragment> find_fragment(const Image& image, Address address) {
  const auto& segments = image.elf().segments();
  const auto index = std::ranges::find(segments, PT_GNU_EH_FRAME, &GElf_Phdr::p_type);
  const std::optional<FramePlace> last =
      index == segments.end() ? last_in_own_index(image, address)
                              : last_in_linkers_index(image, index->p_vaddr, address);
  if (!last) return std::nullopt;
  const auto fragment = read_fragment(image, last->function, last->description);
  return fragment && fragment->extent.contains(address) ? fragment : std::nullopt;
}

}  // namespace hookline
