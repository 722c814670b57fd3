#include "movers/signs.h"

#include <hookline_bpf/mover_abi.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "elf/elf_file.h"
#include "movers/segments.h"

namespace hookline {
namespace {

constexpr size_t most_bytes_searched = size_t{16} << 20U;

std::string read_part(const Fd& file, std::uint64_t offset, std::uint64_t size) {
  std::string bytes(std::min<std::uint64_t>(size, most_bytes_searched), '\0');
  const ssize_t got = pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

// The names of all that the file imports and exports, each ended by a NUL.
std::string dynamic_names(const Fd& file, const ElfFile& elf, const Segments& segments) {
  const auto dynamic = std::ranges::find(elf.segments(), unsigned{PT_DYNAMIC}, &GElf_Phdr::p_type);
  if (dynamic == elf.segments().end()) return {};
  const std::string entries = read_part(file, dynamic->p_offset, dynamic->p_filesz);
  std::optional<std::uint64_t> offset;
  std::uint64_t size = 0;
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= entries.size(); at += sizeof(Elf64_Dyn)) {
    Elf64_Dyn entry{};
    std::memcpy(&entry, &entries[at], sizeof entry);
    if (entry.d_tag == DT_STRTAB) offset = segments.offset_of(entry.d_un.d_ptr);
    if (entry.d_tag == DT_STRSZ) size = entry.d_un.d_val;
  }
  return offset ? read_part(file, *offset, size) : "";
}

bool mentions_own_mappings(const Fd& file, const ElfFile& elf) {
  size_t bytes_left = most_bytes_searched;
  return std::ranges::any_of(elf.segments(), [&](const GElf_Phdr& segment) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) return false;
    const std::string bytes =
        read_part(file, segment.p_offset, std::min(segment.p_filesz, bytes_left));
    bytes_left -= bytes.size();
    return bytes.find("/proc/self/maps") != std::string::npos;
  });
}

std::vector<Uprobe> find_mapping_calls(const ElfFile& elf, const Segments& segments) {
  constexpr std::array<std::pair<const char*, hl_mapping_call>, 4> calls{
      {{"mmap", HL_MMAP}, {"munmap", HL_MUNMAP}, {"mremap", HL_MREMAP}, {"mprotect", HL_MPROTECT}}};
  const auto defined =
      elf.find_symbols({"__libc_start_main", "mmap", "munmap", "mremap", "mprotect"});
  std::vector<Uprobe> uprobes;
  for (const auto& [name, call] : calls) {
    const auto symbol = defined.find(name);
    const auto offset = symbol == defined.end() ? std::nullopt : segments.offset_of(symbol->second);
    if (!offset || !defined.contains("__libc_start_main")) return {};
    uprobes.push_back({*offset, 0, call});
  }
  return uprobes;
}

}  // namespace

MoverSigns read_mover_signs(const Fd& file, const std::string& name, bool has_probes) {
  const ElfFile elf{file, name};
  const Segments segments{elf};
  const std::string names = dynamic_names(file, elf, segments);
  const auto has = [&names](std::string_view symbol) {
    return names.find(std::string{symbol} + '\0') != std::string::npos;
  };
  // A static executable imports nothing and has every call, so it is judged by whether it can find
  // its code.
  if (has_probes && names.size() <= 1) {
    std::vector<Uprobe> calls = find_mapping_calls(elf, segments);
    if (calls.empty() ||
        (elf.find_symbols({"etext", "_etext", "__etext", "__executable_start"}).empty() &&
         !mentions_own_mappings(file, elf)))
      return {};
    return {true, std::move(calls)};
  }
  if (!has("mprotect") && !has("mremap")) return {};
  if (has("__libc_start_main") && has("posix_madvise")) {
    if (auto calls = find_mapping_calls(elf, segments); !calls.empty())
      return {.mapping_calls = std::move(calls)};
  }
  // A library has to look up where the program's code is, and does so for the sake of huge pages.
  return {has_probes ||
          (has("madvise") && (has("dl_iterate_phdr") || mentions_own_mappings(file, elf)))};
}

}  // namespace hookline
