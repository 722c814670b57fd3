#include "processes/segments.h"

#include "binary/elf_file.h"

namespace hookline {

Segments::Segments(const ElfFile& elf) {
  for (const GElf_Phdr& segment : elf.segments()) {
    if (segment.p_type == PT_LOAD) {
      loaded_.push_back(
          {segment.p_offset, segment.p_vaddr, segment.p_filesz, (segment.p_flags & PF_X) != 0});
    }
  }
}

std::optional<std::uint64_t> Segments::offset_of(std::uint64_t address) const {
  for (const Segment& segment : loaded_) {
    if (address - segment.address < segment.size) return address - segment.address + segment.offset;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Segments::address_of(std::uint64_t offset) const {
  for (const Segment& segment : loaded_) {
    if (offset - segment.offset < segment.size) return offset - segment.offset + segment.address;
  }
  return std::nullopt;
}

// Neighbouring segments can share a page of the file, so the rights must fit as well.
std::optional<std::uint64_t> Segments::shift_in(const Mapping& mapping) const {
  static const auto page_size = static_cast<std::uint64_t>(getpagesize());
  for (const Segment& segment : loaded_) {
    if (segment.executable == mapping.executable &&
        mapping.offset >= segment.offset / page_size * page_size &&
        mapping.offset < segment.offset + segment.size)
      return mapping.start - mapping.offset + segment.offset - segment.address;
  }
  return std::nullopt;
}

}  // namespace hookline
