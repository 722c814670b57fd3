// The symbols that bpftrace sees in a file: its own, and those of a debug file with its build ID.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace hookline::bpftrace {

class SymbolTable {
 public:
  struct Symbol {
    std::string name;
    std::uint64_t address;
    std::uint64_t size;
  };

  // Throws Error.
  explicit SymbolTable(const ElfFile& elf);

  // A function may have several names.
  [[nodiscard]] std::vector<const Symbol*> covering(std::uint64_t address) const;

  // Whether its name stands for no other address, as that of a static function may.
  [[nodiscard]] bool is_unique(const Symbol& symbol) const;

 private:
  void add_symbols_of(const ElfFile& elf);

  std::vector<Symbol> symbols_;
  size_t name_bytes_ = 0;
};

}  // namespace hookline::bpftrace
