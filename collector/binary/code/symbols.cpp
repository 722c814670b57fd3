#include "binary/code/symbols.h"

#include <fmt/format.h>
#include <lzma.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/library.h"

namespace hookline {
namespace {

constexpr size_t symbols_for_unit_of_work = 4;
constexpr size_t max_packed_table_bytes = size_t{4} << 20U;
constexpr size_t max_unpacked_table_bytes = size_t{16} << 20U;

struct LzmaFunctions {
  Library library{{"read compressed symbols", "liblzma", "liblzma5", "5.0"}, {"liblzma.so.5"}};
  HOOKLINE_LIBRARY_FUNCTION(library, lzma_, stream_buffer_decode);
};

std::string build_id_of(const ElfFile& elf) {
  constexpr size_t max_bytes = 4096;
  std::string id;
  elf.for_each_note(".note.gnu.build-id", max_bytes, [&id](const ElfNote& note) {
    if (note.type != NT_GNU_BUILD_ID) return;
    for (const char byte : note.body) id += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  });
  return id;
}

Fd open_by_build_id(const std::string& id) {
  if (id.size() <= 2) return {};
  const char* const folder = std::getenv("HOOKLINE_DEBUG_FILES");
  return open_regular(fmt::format("{}/.build-id/{}/{}.debug",
                                  folder != nullptr ? folder : "/usr/lib/debug", id.substr(0, 2),
                                  id.substr(2)));
}

Fd unpack_table(const Image& image) {
  const auto& sections = image.elf().sections();
  const auto section = std::ranges::find(sections, ".gnu_debugdata", &ElfFile::Section::name);
  if (section == sections.end() || section->header.sh_size > max_packed_table_bytes) return {};
  static const LzmaFunctions lzma;
  const std::string packed =
      read_at(image.file(), section->header.sh_offset, section->header.sh_size);
  // Only the pages that are written take memory.
  const auto table = std::make_unique_for_overwrite<char[]>(max_unpacked_table_bytes);
  std::uint64_t memory_limit = 5 * max_unpacked_table_bytes;
  size_t taken = 0;
  size_t size = 0;
  if (lzma.stream_buffer_decode(&memory_limit, 0, nullptr,
                                reinterpret_cast<const std::uint8_t*>(packed.data()), &taken,
                                packed.size(), reinterpret_cast<std::uint8_t*>(table.get()), &size,
                                max_unpacked_table_bytes) != LZMA_OK)
    return {};
  Fd file{memfd_create("symbols", MFD_CLOEXEC)};
  return file && write_all(file.get(), {table.get(), size}) ? std::move(file) : Fd{};
}

// What follows the name of a part that the compiler has moved out of a function.
bool is_of_cold_part(std::string_view suffix) {
  return suffix.find(".cold") != std::string_view::npos;
}

// What link-time optimisation adds when it only renames a function.
bool is_renaming(std::string_view suffix) {
  return suffix.empty() || suffix.starts_with(".lto_priv.") || suffix.starts_with(".llvm.") ||
         suffix.starts_with(".localalias");
}

}  // namespace

const std::list<Symbols::DebugFile>& Symbols::debug_files() const {
  if (debug_files_) return *debug_files_;
  std::list<DebugFile>& files = debug_files_.emplace();
  if (std::ranges::count(image_.elf().sections(), ".symtab", &ElfFile::Section::name) != 0)
    return files;
  const std::string id = build_id_of(image_.elf());
  if (Fd file = open_by_build_id(id);
      file && build_id_of(files.emplace_back(std::move(file)).elf) != id)
    files.clear();
  if (Fd file = files.empty() ? unpack_table(image_) : Fd{}) files.emplace_back(std::move(file));
  return files;
}

std::optional<Address> Symbols::find_export(std::string_view name) const {
  std::optional<Address> address;
  for (const ElfSymbol& symbol :
       image_.elf().symbols_starting_with(name, ElfFile::Among::exports)) {
    if (symbol.name != name) continue;
    if (address && *address != symbol.address) return std::nullopt;
    address = symbol.address;
  }
  return address;
}

Address Symbols::exported(std::string_view name) const {
  if (const std::optional<Address> address = find_export(name)) return *address;
  throw NotFound{"it does not export {}", name};
}

bool Symbols::is_exported(Address address) const {
  if (!exported_addresses_) {
    std::vector<Address>& all = exported_addresses_.emplace();
    for (std::uint32_t number = 1; const auto symbol = image_.elf().dynamic_symbol(number);
         ++number) {
      if (symbol->is_defined) all.push_back(symbol->address);
      if (number % symbols_for_unit_of_work == 0) image_.charge(1);
    }
    std::ranges::sort(all);
  }
  return std::ranges::binary_search(*exported_addresses_, address);
}

std::vector<ElfSymbol> Symbols::starting_with(std::string_view prefix,
                                              std::string_view suffix) const {
  std::vector<ElfSymbol> found =
      image_.elf().symbols_starting_with(prefix, ElfFile::Among::all_symbols, suffix);
  for (const DebugFile& debug : debug_files()) {
    std::ranges::copy(debug.elf.symbols_starting_with(prefix, ElfFile::Among::all_symbols, suffix),
                      std::back_inserter(found));
  }
  const auto identity = [](const ElfSymbol& symbol) {
    return std::pair{symbol.address, symbol.name};
  };
  std::ranges::sort(found, {}, identity);
  const auto are_one = [&](const ElfSymbol& a, const ElfSymbol& b) {
    return identity(a) == identity(b);
  };
  found.erase(std::unique(found.begin(), found.end(), are_one), found.end());
  return found;
}

std::vector<ElfSymbol> Symbols::functions() const {
  std::vector<ElfSymbol> all = image_.elf().functions();
  for (const DebugFile& debug : debug_files())
    std::ranges::copy(debug.elf.functions(), std::back_inserter(all));
  std::ranges::sort(all, {}, [](const ElfSymbol& symbol) {
    return std::tuple{symbol.address, symbol.name.size(), symbol.name};
  });
  const auto are_one = [](const ElfSymbol& a, const ElfSymbol& b) {
    return a.address == b.address;
  };
  all.erase(std::unique(all.begin(), all.end(), are_one), all.end());
  return all;
}

std::optional<ElfSymbol> Symbols::find(std::string_view name) const {
  if (const auto known = found_.find(name); known != found_.end()) return known->second;
  const bool is_prefix = name.ends_with('*');
  const std::string_view stem = name.substr(0, name.size() - (is_prefix ? 1 : 0));
  std::optional<ElfSymbol> found;
  for (const ElfSymbol& symbol : starting_with(stem)) {
    const size_t dot = std::min(symbol.name.find('.', stem.size()), symbol.name.size());
    const std::string_view suffix = symbol.name.substr(dot);
    if ((!is_prefix && dot != stem.size()) || is_of_cold_part(suffix)) continue;
    if (!is_renaming(suffix))
      throw NotFound{"the compiler has made {}, an altered copy of {}", symbol.name, name};
    if (found && found->address != symbol.address)
      throw NotFound{"more than one symbol matches {}", name};
    found = symbol;
  }
  return found_[std::string{name}] = found;
}

ElfSymbol Symbols::named(std::string_view name) const {
  if (const std::optional<ElfSymbol> symbol = find(name)) return *symbol;
  throw NotFound{"it has no symbol {}, which was stripped or inlined", name};
}

}  // namespace hookline
