#include "inspect/script/symbol_table.h"

#include <fmt/core.h>

#include <algorithm>

namespace hookline::bpftrace {
namespace {

constexpr size_t max_symbols = 2'000'000;
constexpr size_t max_name_bytes = size_t{256} << 20U;

Fd open_debug_file(const ElfFile& elf) {
  constexpr size_t max_id_bytes = 4096;
  std::string id;
  elf.for_each_note(".note.gnu.build-id", max_id_bytes, [&id](const ElfNote& note) {
    if (note.type != NT_GNU_BUILD_ID) return;
    for (const char byte : note.body) id += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  });
  if (id.size() <= 2) return {};
  return open_regular(
      fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)));
}

std::string_view names_for(const ElfFile& elf, const ElfFile::Section& table) {
  for (const ElfFile::Section& section : elf.sections()) {
    if (elf_ndxscn(section.handle) != table.header.sh_link) continue;
    const Elf_Data* data = elf_getdata(section.handle, nullptr);
    if (data != nullptr && data->d_buf != nullptr)
      return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return {};
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& elf) {
  add_symbols_of(elf);
  if (const Fd file = open_debug_file(elf))
    add_symbols_of(ElfFile{file, "its debug file", ElfFile::Kind::debug_file});
}

void SymbolTable::add_symbols_of(const ElfFile& elf) {
  for (const ElfFile::Section& section : elf.sections()) {
    if (section.header.sh_type != SHT_SYMTAB && section.header.sh_type != SHT_DYNSYM) continue;
    if (symbols_.size() + section.header.sh_size / sizeof(GElf_Sym) > max_symbols)
      throw Error{"it has more than {} symbols", max_symbols};
    const std::string_view names = names_for(elf, section);
    Elf_Data* table = elf_getdata(section.handle, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
      if (symbol.st_value == 0 || symbol.st_name >= names.size()) continue;
      const std::string_view rest = names.substr(symbol.st_name);
      const std::string_view name = rest.substr(0, rest.find('\0'));
      name_bytes_ += name.size();
      if (name_bytes_ > max_name_bytes) throw Error{"the names of its symbols are too long"};
      if (!name.empty()) symbols_.push_back({std::string{name}, symbol.st_value, symbol.st_size});
    }
  }
}

std::vector<const SymbolTable::Symbol*> SymbolTable::covering(std::uint64_t address) const {
  std::vector<const Symbol*> found;
  for (const Symbol& symbol : symbols_) {
    if (address >= symbol.address && address - symbol.address < symbol.size)
      found.push_back(&symbol);
  }
  return found;
}

bool SymbolTable::is_unique(const Symbol& symbol) const {
  return std::ranges::none_of(symbols_, [&symbol](const Symbol& other) {
    return other.address != symbol.address && other.name == symbol.name;
  });
}

}  // namespace hookline::bpftrace
