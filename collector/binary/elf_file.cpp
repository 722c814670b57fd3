#include "binary/elf_file.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "base/error.h"
#include "binary/probe_file.h"

namespace hookline {
namespace {

constexpr size_t max_segments = 1024;
constexpr size_t max_table_bytes = size_t{64} << 20U;
constexpr size_t max_section_names_bytes = size_t{16} << 20U;
constexpr size_t longest_section_name = 64;  // of those that anybody asks for

// Empty if it is longer. elf_strptr would search the whole table for an end, for every name.
std::string_view name_in(const Elf_Data* table, size_t offset, size_t longest) {
  if (table == nullptr || table->d_buf == nullptr || offset >= table->d_size) return {};
  const std::string_view rest{static_cast<const char*>(table->d_buf) + offset,
                              std::min(table->d_size - offset, longest + 1)};
  const size_t end = rest.find('\0');
  return end == std::string_view::npos ? "" : rest.substr(0, end);
}

ElfSymbol describe_symbol(const GElf_Sym& symbol, const Elf_Data* names) {
  constexpr size_t longest_symbol_name = 1024;
  return {name_in(names, symbol.st_name, longest_symbol_name), symbol.st_value, symbol.st_size,
          GELF_ST_TYPE(symbol.st_info) == STT_FUNC, symbol.st_shndx != SHN_UNDEF};
}

}  // namespace

ElfFile::ElfFile(const Fd& file, std::string name, Kind kind)
    : name_{std::move(name)}, file_size_{static_cast<std::uint64_t>(version_of(file).size)} {
  // libelf allocates for the number of sections that the file claims, so that is checked first.
  Elf64_Ehdr start{};
  if (pread(file.get(), &start, sizeof start, 0) < SELFMAG ||
      std::string_view{reinterpret_cast<const char*>(start.e_ident), SELFMAG} != ELFMAG) {
    throw Error{"{} is not an ELF file; name an executable or a shared library", name_};
  }
  require_inside_file(0, sizeof start);
  if (start.e_ident[EI_DATA] != ELFDATA2LSB) return;
  if (start.e_ident[EI_CLASS] == ELFCLASS32) {
    is_32_bit_ = true;
    Elf32_Ehdr narrow{};
    std::memcpy(&narrow, &start, sizeof narrow);
    read_sections(file, narrow.e_shoff, narrow.e_shnum, sizeof(Elf32_Shdr));
  } else if (start.e_ident[EI_CLASS] == ELFCLASS64) {
    header_ = start;
    if (kind == Kind::program) read_segments(file);
    read_sections(file, start.e_shoff, start.e_shnum, sizeof(Elf64_Shdr));
  }
}

bool ElfFile::has_loader() const {
  return std::ranges::count(segments_, PT_INTERP, &GElf_Phdr::p_type) != 0;
}

bool ElfFile::loads_libraries(const Fd& file) const {
  constexpr size_t max_entries = 1024;
  const auto dynamic = std::ranges::find(segments_, PT_DYNAMIC, &GElf_Phdr::p_type);
  if (dynamic == segments_.end() || dynamic->p_filesz > max_entries * sizeof(Elf64_Dyn))
    return has_loader();
  std::vector<Elf64_Dyn> entries(dynamic->p_filesz / sizeof(Elf64_Dyn));
  if (pread(file.get(), entries.data(), entries.size() * sizeof(Elf64_Dyn),
            static_cast<off_t>(dynamic->p_offset)) <= 0 ||
      std::ranges::count(entries, DT_NEEDED, &Elf64_Dyn::d_tag) != 0)
    return has_loader();
  return !find_symbols({"_r_debug", "_dl_debug_addr"}, Among::exports).empty();
}

void ElfFile::read_segments(const Fd& file) {
  if (header_.e_phnum > max_segments)
    throw Error{"{} has more than {} segments, the limit", name_, max_segments};
  segments_.resize(header_.e_phnum);
  const size_t size = segments_.size() * sizeof(GElf_Phdr);
  require_inside_file<CodeCutShort>(header_.e_phoff, size);
  if (size != 0 && pread(file.get(), segments_.data(), size, static_cast<off_t>(header_.e_phoff)) !=
                       static_cast<ssize_t>(size)) {
    throw Error{"cannot read {}: {}", name_, reason(errno)};
  }
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD)
      require_inside_file<CodeCutShort>(segment.p_offset, segment.p_filesz);
  }
}

void ElfFile::read_sections(const Fd& file, std::uint64_t offset, size_t count,
                            size_t entry_bytes) {
  if (count == 0 && offset != 0) throw Error{"{} has more than 65,279 sections, the limit", name_};
  require_inside_file(offset, count * entry_bytes);

  // Read, not mapped: a file that shrinks under a mapping would kill the collector.
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(file.get(), ELF_C_READ, nullptr));
  if (!elf_) fail();
  size_t names = 0;
  if (count == 0) return;
  if (elf_getshdrstrndx(elf_.get(), &names) != 0) fail();
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf_.get(), handle)) != nullptr;) {
    Section& section = sections_.emplace_back(Section{handle, {}, {}});
    if (gelf_getshdr(handle, &section.header) == nullptr) fail();
  }
  if (names == 0 || names > sections_.size() ||
      (sections_[names - 1].header.sh_flags & SHF_COMPRESSED) != 0) {
    throw Error{"{} is damaged: it has no usable table of section names; copy or build it again",
                name_};
  }
  if (sections_[names - 1].header.sh_size > max_section_names_bytes) {
    throw Error{"{} has more than {} MiB of section names, the limit", name_,
                max_section_names_bytes >> 20U};
  }
  const Elf_Data* table = elf_rawdata(sections_[names - 1].handle, nullptr);
  for (Section& section : sections_)
    section.name = name_in(table, section.header.sh_name, longest_section_name);
}

template <typename Failure>
void ElfFile::require_inside_file(std::uint64_t offset, std::uint64_t size) const {
  if (size != 0 && (offset > file_size_ || size > file_size_ - offset)) {
    throw Failure{
        "{} is cut short: it ends at byte {}, before data that it names; copy or build it again",
        name_, file_size_};
  }
}

void ElfFile::fail() const {
  throw Error{"{} is damaged: {}; copy or build it again", name_, elf_errmsg(-1)};
}

std::optional<std::uint64_t> ElfFile::section_address(std::string_view name) const {
  const auto section = std::ranges::find(sections_, name, &Section::name);
  if (section == sections_.end()) return std::nullopt;
  return section->header.sh_addr;
}

std::vector<std::pair<std::uint64_t, std::uint64_t>> ElfFile::code_sections() const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> found;
  for (const Section& section : sections_) {
    if (section.header.sh_type == SHT_PROGBITS && (section.header.sh_flags & SHF_EXECINSTR) != 0)
      found.emplace_back(section.header.sh_offset, section.header.sh_size);
  }
  return found;
}

bool ElfFile::for_each_note(std::string_view section_name, size_t byte_limit,
                            const std::function<void(const ElfNote&)>& visit) const {
  bool whole = true;
  size_t bytes_left = byte_limit;
  for (const Section& section : sections_) {
    if (section.name != section_name || section.header.sh_type != SHT_NOTE) continue;
    require_inside_file(section.header.sh_offset, section.header.sh_size);
    if (section.header.sh_size > bytes_left) {
      throw Error{"{} has more than {} MiB of notes in {}, the limit", name_, byte_limit >> 20U,
                  section_name};
    }
    bytes_left -= section.header.sh_size;
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    if (data == nullptr) fail();
    const auto* bytes = static_cast<const char*>(data->d_buf);
    for (size_t at = 0; at < data->d_size;) {
      GElf_Nhdr note{};
      size_t owner_at = 0;
      size_t body_at = 0;
      at = gelf_getnote(data, at, &note, &owner_at, &body_at);
      if (at == 0) {
        whole = false;
        break;
      }
      const std::string_view owner{bytes + owner_at, note.n_namesz};
      visit({owner.substr(0, owner.find('\0')), note.n_type, {bytes + body_at, note.n_descsz}});
    }
  }
  return whole;
}

ElfFile::SymbolTable ElfFile::symbol_table(unsigned type) const {
  const auto table = std::ranges::find_if(
      sections_, [type](const Section& section) { return section.header.sh_type == type; });
  if (table == sections_.end()) return {};
  const size_t strings = table->header.sh_link;
  if (strings == 0 || strings > sections_.size() ||
      (sections_[strings - 1].header.sh_flags & SHF_COMPRESSED) != 0 ||
      std::max(table->header.sh_size, sections_[strings - 1].header.sh_size) > max_table_bytes) {
    return {};
  }
  return {elf_getdata(table->handle, nullptr), elf_rawdata(sections_[strings - 1].handle, nullptr)};
}

std::map<std::string, std::uint64_t> ElfFile::find_symbols(const std::set<std::string>& names,
                                                           Among among) const {
  std::map<std::string, std::uint64_t> addresses;
  std::set<std::string> ambiguous;
  const std::set<std::string_view> wanted{names.begin(), names.end()};
  size_t longest = 0;
  for (const std::string& name : names) longest = std::max(longest, name.size());
  if (names.empty()) return addresses;
  for (const unsigned type : {unsigned{SHT_SYMTAB}, unsigned{SHT_DYNSYM}}) {
    if (among == Among::exports && type != SHT_DYNSYM) continue;
    const auto [data, texts] = symbol_table(type);
    GElf_Sym symbol{};
    for (int index = 0; data != nullptr && gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const std::string_view name = name_in(texts, symbol.st_name, longest);
      if (symbol.st_shndx == SHN_UNDEF || !wanted.contains(name)) continue;
      if (addresses.emplace(name, symbol.st_value).first->second != symbol.st_value)
        ambiguous.emplace(name);
    }
  }
  for (const std::string& name : ambiguous) addresses.erase(name);
  return addresses;
}

std::vector<ElfSymbol> ElfFile::symbols_starting_with(std::string_view prefix, Among among,
                                                      std::string_view suffix) const {
  constexpr size_t max_found = 16384;
  std::vector<ElfSymbol> found;
  for (const unsigned type : {unsigned{SHT_DYNSYM}, unsigned{SHT_SYMTAB}}) {
    const auto [data, texts] =
        among == Among::exports && type != SHT_DYNSYM ? SymbolTable{} : symbol_table(type);
    if (data == nullptr || texts == nullptr || texts->d_buf == nullptr ||
        data->d_type != ELF_T_SYM || is_32_bit_)
      continue;
    const std::string_view names{static_cast<const char*>(texts->d_buf), texts->d_size};
    for (const GElf_Sym& symbol :
         std::span{static_cast<const GElf_Sym*>(data->d_buf), data->d_size / sizeof(GElf_Sym)}) {
      // Most names differ from the prefix in its last byte.
      const size_t end = symbol.st_name + prefix.size();
      if (end > names.size() || (!prefix.empty() && names[end - 1] != prefix.back()) ||
          symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) == STT_FILE ||
          !names.substr(symbol.st_name).starts_with(prefix))
        continue;
      const ElfSymbol match = describe_symbol(symbol, texts);
      if (match.name.ends_with(suffix) && found.size() < max_found) found.push_back(match);
    }
  }
  return found;
}

std::vector<ElfSymbol> ElfFile::functions() const {
  std::vector<ElfSymbol> found;
  for (const unsigned type : {unsigned{SHT_DYNSYM}, unsigned{SHT_SYMTAB}}) {
    const auto [data, texts] = symbol_table(type);
    GElf_Sym entry{};
    for (int index = 0; data != nullptr && gelf_getsym(data, index, &entry) != nullptr; ++index) {
      const ElfSymbol symbol = describe_symbol(entry, texts);
      if (symbol.is_function && symbol.is_defined && symbol.size != 0 && !symbol.name.empty())
        found.push_back(symbol);
    }
  }
  return found;
}

std::optional<ElfSymbol> ElfFile::dynamic_symbol(std::uint32_t number) const {
  if (!dynamic_symbols_) dynamic_symbols_ = symbol_table(SHT_DYNSYM);
  const auto [symbols, texts] = *dynamic_symbols_;
  GElf_Sym symbol{};
  if (number == 0 || gelf_getsym(symbols, static_cast<int>(number), &symbol) == nullptr)
    return std::nullopt;
  return describe_symbol(symbol, texts);
}

std::set<std::uint64_t> ElfFile::find_slots_of(std::string_view name) const {
  const auto [symbols, texts] = symbol_table(SHT_DYNSYM);
  std::set<std::uint64_t> slots;
  size_t bytes_left = max_table_bytes;
  for (const Section& section : sections_) {
    if (section.header.sh_type != SHT_RELA || (section.header.sh_flags & SHF_ALLOC) == 0 ||
        section.header.sh_size > bytes_left) {
      continue;
    }
    bytes_left -= section.header.sh_size;
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    GElf_Rela relocation{};
    GElf_Sym symbol{};
    for (int index = 0; gelf_getrela(data, index, &relocation) != nullptr; ++index) {
      const auto number = static_cast<int>(GELF_R_SYM(relocation.r_info));
      if (number > 0 && gelf_getsym(symbols, number, &symbol) != nullptr &&
          name_in(texts, symbol.st_name, name.size()) == name)
        slots.insert(relocation.r_offset);
    }
  }
  return slots;
}

}  // namespace hookline
