// What the analysis knows of a register at some instruction, without running anything.
//
// A value has an origin, from which some pointers may have been followed, and then an offset. So
// `first argument -> +16 -> +124` is the word at offset 124 of what the argument's word at 16
// points to. It says where a value came from, and not that the same memory still holds it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "binary/code/instruction.h"

namespace hookline {

struct Value {
  enum class Origin : std::uint8_t {
    unknown,
    zero,      // so the value is a constant, or is read from a fixed address
    start,     // the register `id`, as it was where the analysis began
    produced,  // something of which only its identity is known
    imported   // the address of another file's symbol, by the place `id` that holds it
  };
  struct Read {
    std::uint64_t offset = 0;
    std::uint8_t size = 0;

    bool operator==(const Read&) const = default;
  };

  Origin origin = Origin::unknown;
  std::uint8_t read_count = 0;
  // Of its lowest byte, the bits that an AND or an OR has settled.
  std::uint8_t ones = 0;
  std::uint8_t zeros = 0;
  std::uint64_t id = 0;
  std::array<Read, 4> read_list{};
  std::uint64_t offset = 0;

  static Value of_number(std::uint64_t number) {
    return {.origin = Origin::zero, .offset = number};
  }
  static Value at_start(RegisterNumber number) { return {.origin = Origin::start, .id = number}; }
  static Value produced_by(std::uint64_t id) { return {.origin = Origin::produced, .id = id}; }

  [[nodiscard]] std::span<const Read> reads() const { return {read_list.data(), read_count}; }
  [[nodiscard]] std::optional<std::uint64_t> number() const {
    return origin == Origin::zero && read_count == 0 ? std::optional{offset} : std::nullopt;
  }
  [[nodiscard]] Value plus(std::uint64_t amount) const {
    Value sum = *this;
    sum.offset += amount;
    if (amount != 0) sum.ones = sum.zeros = 0;
    return sum;
  }
  // How far it lies after the other, if they differ only in their offsets.
  [[nodiscard]] std::optional<std::uint64_t> distance_from(const Value& other) const {
    const std::uint64_t distance = offset - other.offset;
    return origin != Origin::unknown && other.plus(distance) == *this ? std::optional{distance}
                                                                      : std::nullopt;
  }
  // What is at this address. It is unknown past the longest chain.
  [[nodiscard]] Value read(std::uint8_t size = 8) const {
    if (origin == Origin::unknown || read_count == read_list.size()) return {};
    Value content{origin, static_cast<std::uint8_t>(read_count + 1), 0, 0, id, read_list};
    content.read_list.at(read_count) = {offset, size};
    return content;
  }
  // The address from which it was read, if it is just what was there.
  [[nodiscard]] std::optional<Value> source() const {
    if (read_count == 0 || offset != 0) return std::nullopt;
    Value address{origin, static_cast<std::uint8_t>(read_count - 1), 0, 0, id, read_list};
    address.offset = std::exchange(address.read_list.at(address.read_count), {}).offset;
    return address;
  }

  bool operator==(const Value&) const = default;
};

}  // namespace hookline
