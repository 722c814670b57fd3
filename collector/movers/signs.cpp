#include "movers/signs.h"

#include <hookline_bpf/mover_abi.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "movers/own_calls.h"
#include "movers/segments.h"

namespace hookline {
namespace {

constexpr size_t most_bytes_searched = size_t{16} << 20U;
constexpr std::uint64_t longest_mapping_function = 256;
constexpr std::string_view own_mappings = "/proc/self/maps";

std::string read_part(const Fd& file, std::uint64_t offset, std::uint64_t size) {
  return read_at(file, offset, std::min<std::uint64_t>(size, most_bytes_searched));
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

bool mentions_any(const Fd& file, const ElfFile& elf, const std::vector<std::string_view>& texts) {
  size_t bytes_left = most_bytes_searched;
  // Constants usually come after the code, which may be larger than the limit.
  return std::any_of(elf.segments().rbegin(), elf.segments().rend(), [&](const GElf_Phdr& segment) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) return false;
    const std::string bytes =
        read_part(file, segment.p_offset, std::min(segment.p_filesz, bytes_left));
    bytes_left -= bytes.size();
    return std::ranges::any_of(
        texts, [&bytes](std::string_view text) { return bytes.find(text) != std::string::npos; });
  });
}

bool looks_for_own_code(const Fd& file, const ElfFile& elf) {
  return mentions_any(file, elf, {own_mappings, "transparent_hugepage/enabled"}) ||
         !elf.find_symbols({"etext", "_etext", "__etext", "__executable_start"}).empty();
}

std::vector<Uprobe> find_mapping_functions(const ElfFile& elf, const Segments& segments) {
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

// A static executable's functions stand in for the calls that were not found in them.
std::vector<Uprobe> find_calls_of_static_file(const Fd& file, const ElfFile& elf,
                                              const Segments& segments) {
  std::vector<Uprobe> calls = find_own_mapping_calls(file, elf);
  for (const Uprobe& function : find_mapping_functions(elf, segments)) {
    if (std::ranges::none_of(calls, [&function](const Uprobe& call) {
          return call.cookie % HL_AT_SYSTEM_CALL == function.cookie &&
                 call.offset - function.offset < longest_mapping_function;
        }))
      calls.push_back(function);
  }
  return calls;
}

}  // namespace

MoverSigns read_mover_signs(const Fd& file, const ElfFile& elf, bool has_probes) {
  const Segments segments{elf};
  const std::string names = dynamic_names(file, elf, segments);
  const auto has = [&names](std::string_view symbol) {
    return names.find(std::string{symbol} + '\0') != std::string::npos;
  };
  const bool has_call = has("mprotect") || has("mremap");
  if (has_call && has("__libc_start_main") && has("posix_madvise")) {
    if (auto calls = find_mapping_functions(elf, segments); !calls.empty())
      return {.mapping_calls = std::move(calls)};
  }
  // A library has to look up where the program's code is, and does so for the sake of huge pages.
  if (!has_probes) {
    return {has_call && has("madvise") &&
            (has("dl_iterate_phdr") || mentions_any(file, elf, {own_mappings}))};
  }
  // Every static executable has calls of its own, and so has the fast lane. They are a sign only in
  // a file that also looks for its code.
  const bool is_static = names.size() <= 1;
  std::vector<Uprobe> calls = is_static ? find_calls_of_static_file(file, elf, segments)
                                        : find_own_mapping_calls(file, elf);
  if (calls.empty() || !looks_for_own_code(file, elf)) return {has_call};
  return {true, std::move(calls), is_static};
}

}  // namespace hookline
