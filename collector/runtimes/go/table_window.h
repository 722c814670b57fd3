// Reads the parts of Go's table of functions, which is untrusted. All of this throws NotFound.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "binary/code/image.h"

namespace hookline::go {

[[noreturn]] inline void refuse_table(std::string_view fault) {
  throw NotFound{"its table of Go functions is damaged: {}; build it again", fault};
}

// Reads one part of the file a piece at a time, so that a large table takes little memory.
class Window {
 public:
  Window(const Image& image, Extent part) : image_{image}, part_{part} {}

  template <typename Number>
  Number number(std::uint64_t offset) {
    const std::string_view found = bytes(offset, sizeof(Number));
    if (found.size() < sizeof(Number)) refuse_table("it points outside itself");
    return record_as<Number>(found);
  }

  // Cut short if it is very long.
  std::string_view text(std::uint64_t offset) {
    constexpr size_t longest = 4096;
    const std::string_view found = bytes(offset, longest);
    if (found.empty()) refuse_table("a name lies outside it");
    return found.substr(0, found.find('\0'));
  }

  // Seven bits to a byte, the lowest first. Moves the offset past it.
  std::uint32_t take_varint(std::uint64_t& offset) {
    std::uint32_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = number<std::uint8_t>(offset++);
      if (shift >= 32) refuse_table("a number has no end");
      value |= (byte & 0x7fU) << shift;
      if (byte < 0x80) return value;
    }
  }

 private:
  std::string_view bytes(std::uint64_t offset, size_t size) {
    constexpr size_t nearby_bytes = 64 << 10;
    constexpr size_t bytes_per_unit_of_work = 2048;
    const std::uint64_t part_bytes = part_.end - part_.start;
    if (offset >= part_bytes) return {};
    size = std::min<std::uint64_t>(size, part_bytes - offset);
    if (offset < start_ || offset + size > start_ + piece_.size()) {
      // A leap is likely to be followed by another.
      const bool is_nearby = offset - start_ < piece_.size() + nearby_bytes;
      start_ = offset;
      piece_ = image_.bytes(part_.start + offset, is_nearby ? nearby_bytes : size);
      image_.charge(piece_.size() / bytes_per_unit_of_work);
    }
    return std::string_view{piece_}.substr(offset - start_, size);
  }

  const Image& image_;
  Extent part_;
  std::uint64_t start_ = 0;
  std::string piece_;
};

}  // namespace hookline::go
