// A program or a library as it would be in memory, read from its file. The file is untrusted.
//
// Every address here is one that the file was linked for.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "binary/argument.h"
#include "binary/elf_file.h"

namespace hookline {

using Address = std::uint64_t;

struct Extent {
  Address start = 0;
  Address end = 0;

  [[nodiscard]] bool contains(Address address) const { return start <= address && address < end; }
  auto operator<=>(const Extent&) const = default;
};

// The analysis of a file has not found what it needs. The text continues "... is not counted: ".
class NotFound : public Error {
 public:
  using Error::Error;
};

// Where a function starts, and where .eh_frame describes it.
struct FramePlace {
  Address function = 0;
  Address description = 0;
};

class Image {
 public:
  Image(const Fd& file, const ElfFile& elf, Machine machine);

  [[nodiscard]] const ElfFile& elf() const { return elf_; }
  [[nodiscard]] const Fd& file() const { return file_; }
  [[nodiscard]] Machine machine() const { return machine_; }
  [[nodiscard]] bool has_fixed_addresses() const { return elf_.header().e_type == ET_EXEC; }

  // As many of those bytes as the file has.
  [[nodiscard]] std::string bytes(Address address, size_t size) const;
  // Zero where the file has none.
  template <typename Number>
  [[nodiscard]] Number number(Address address) const {
    return record_as<Number>(bytes(address, sizeof(Number)));
  }
  // Up to its NUL. Empty if it has none within 256 bytes.
  [[nodiscard]] std::string text(Address address) const;

  // Where the file has that instruction, if the address is one of code.
  [[nodiscard]] std::optional<std::uint64_t> offset_of_code(Address address) const;
  [[nodiscard]] std::optional<Address> address_of_code(std::uint64_t offset) const;
  [[nodiscard]] std::string_view section_of(Address address) const;
  // Whether it is among the linker's stubs, which lead to the functions of other files.
  [[nodiscard]] bool is_in_stub(Address address) const {
    return section_of(address).find(".plt") != std::string_view::npos;
  }
  // Whether the program cannot change what is there.
  [[nodiscard]] bool is_constant(Address address) const;

  // The pointer that the loader leaves there. It is 0 for one into another file.
  [[nodiscard]] Address pointer(Address address) const;
  // The name of what that pointer leads to, if another file has it.
  [[nodiscard]] std::string_view import_at(Address address) const;
  // Where the file's data holds that address.
  [[nodiscard]] std::vector<Address> find_pointers_to(Address target) const;
  // Those of them that the loader fills in for the code.
  [[nodiscard]] std::vector<Address> find_slots_with(Address target) const;
  // Where its constants hold those bytes.
  [[nodiscard]] std::vector<Address> find_bytes(std::string_view wanted) const;

  // Visits all of the code in pieces, each of which begins with the last `overlap` bytes of the one
  // before.
  using Visitor = std::function<void(Address, std::string_view)>;
  void visit_code(size_t overlap, const Visitor& visit) const;

  // Where frames.h keeps the index that it makes for a file that has none.
  [[nodiscard]] std::optional<std::vector<FramePlace>>& frame_index() const { return frame_index_; }

  // An analysis pays for each instruction that it decodes or follows, and for each 256 bytes that
  // it searches. Throws NotFound when the file has used up its share.
  void charge(size_t work) const;
  // The same for what it keeps in memory.
  void charge_memory(size_t bytes) const;
  // Starts a new analysis, with a full share of work.
  void renew_share() const { work_ = 0; }
  // Runs a part of the analysis that keeps nothing, and gives its memory back.
  void with_scratch_memory(const std::function<void()>& part) const;

 private:
  struct Relocation {
    Address place;
    Address addend;
    std::uint32_t symbol;  // 0 without one
  };

  [[nodiscard]] const GElf_Phdr* segment_of(Address address) const;
  [[nodiscard]] const std::vector<Relocation>& relocations() const;
  [[nodiscard]] const Relocation* relocation_at(Address address) const;
  [[nodiscard]] Address value_of(const Relocation& relocation) const;
  void visit_sections(std::uint64_t flags, size_t overlap, const Visitor& visit) const;

  const Fd& file_;
  const ElfFile& elf_;
  Machine machine_;
  mutable std::optional<std::vector<Relocation>> relocations_;  // by place
  mutable std::optional<std::vector<FramePlace>> frame_index_;
  mutable size_t work_ = 0;
  mutable size_t memory_ = 0;
};

}  // namespace hookline
