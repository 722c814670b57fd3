// The few questions that the collector asks of libelf.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file.h"

namespace hookline {

struct ElfNote {
  std::string_view owner;
  std::uint32_t type;
  std::string_view body;
};

struct ElfSymbol {
  std::string_view name;
  std::uint64_t address;
  std::uint64_t size;
  bool is_function;
  bool is_defined;
};

class ElfFile {
 public:
  // A debug file describes code that it does not hold.
  enum class Kind : std::uint8_t { program, debug_file };

  struct Section {
    Elf_Scn* handle;
    GElf_Shdr header;
    std::string_view name;
  };

  // Throws Error.
  ElfFile(const Fd& file, std::string name, Kind kind = Kind::program);

  // Of such a file, only the sections' names and addresses are known.
  [[nodiscard]] bool is_32_bit() const { return is_32_bit_; }

  [[nodiscard]] bool has_loader() const;

  // Whether it has a dynamic loader and needs a library, or is a loader itself. Go's
  // position-independent programs have a loader and no library.
  [[nodiscard]] bool loads_libraries(const Fd& file) const;

  [[nodiscard]] const GElf_Ehdr& header() const { return header_; }
  [[nodiscard]] const std::vector<GElf_Phdr>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] std::optional<std::uint64_t> section_address(std::string_view name) const;

  // Where each section of instructions lies in the file: its offset and its size.
  [[nodiscard]] std::vector<std::pair<std::uint64_t, std::uint64_t>> code_sections() const;

  // Visits the notes of every section of that name. Returns false if one is malformed.
  bool for_each_note(std::string_view section_name, size_t byte_limit,
                     const std::function<void(const ElfNote&)>& visit) const;

  enum class Among : std::uint8_t { all_symbols, exports };

  // Leaves out a name that is missing, or that stands for more than one address.
  [[nodiscard]] std::map<std::string, std::uint64_t> find_symbols(
      const std::set<std::string>& names, Among among = Among::all_symbols) const;

  // The defined symbols whose names begin and end so. They last as long as this object.
  [[nodiscard]] std::vector<ElfSymbol> symbols_starting_with(std::string_view prefix, Among among,
                                                             std::string_view suffix = "") const;

  // Those of its symbols that are functions with a size, in no order.
  [[nodiscard]] std::vector<ElfSymbol> functions() const;

  // By its number in a relocation.
  [[nodiscard]] std::optional<ElfSymbol> dynamic_symbol(std::uint32_t number) const;

  // The addresses at which the loader stores that of this imported symbol.
  [[nodiscard]] std::set<std::uint64_t> find_slots_of(std::string_view name) const;

 private:
  // Both null if it is compressed or too large.
  struct SymbolTable {
    Elf_Data* symbols = nullptr;
    const Elf_Data* names = nullptr;
  };

  [[nodiscard]] SymbolTable symbol_table(unsigned type) const;
  void read_segments(const Fd& file);
  void read_sections(const Fd& file, std::uint64_t offset, size_t count, size_t entry_bytes);
  template <typename Failure = Error>
  void require_inside_file(std::uint64_t offset, std::uint64_t size) const;
  [[noreturn]] void fail() const;

  std::string name_;
  std::uint64_t file_size_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  bool is_32_bit_ = false;
  GElf_Ehdr header_{};
  std::vector<GElf_Phdr> segments_;
  std::vector<Section> sections_;
  mutable std::optional<SymbolTable> dynamic_symbols_;
};

}  // namespace hookline
