// Turns a file's offsets into addresses and back, even where part of it is no longer mapped.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "processes/proc_text.h"

namespace hookline {

class ElfFile;

class Segments {
 public:
  explicit Segments(const ElfFile& elf);

  // An address here is the one that the file was linked for.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;

  // What the loader added to those addresses, if it made this mapping of the file.
  [[nodiscard]] std::optional<std::uint64_t> shift_in(const Mapping& mapping) const;

 private:
  struct Segment {
    std::uint64_t offset;
    std::uint64_t address;
    std::uint64_t size;
    bool executable;
  };

  std::vector<Segment> loaded_;
};

}  // namespace hookline
