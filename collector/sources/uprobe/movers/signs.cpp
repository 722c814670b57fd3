#include "sources/uprobe/movers/signs.h"

#include <hookline_bpf/mover_abi.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "binary/probe_file.h"
#include "processes/segments.h"
#include "sources/uprobe/movers/own_calls.h"

namespace hookline {
namespace {

constexpr size_t most_bytes_searched = size_t{16} << 20U;
constexpr std::uint64_t longest_mapping_function = 256;

std::string read_part(const Fd& file, std::uint64_t offset, std::uint64_t size) {
  return read_at(file, offset, std::min<std::uint64_t>(size, most_bytes_searched));
}

// The names of all that a file imports and exports.
class DynamicNames {
 public:
  DynamicNames(const Fd& file, const ElfFile& elf) {
    const auto dynamic =
        std::ranges::find(elf.segments(), unsigned{PT_DYNAMIC}, &GElf_Phdr::p_type);
    if (dynamic == elf.segments().end()) return;
    const std::string entries = read_part(file, dynamic->p_offset, dynamic->p_filesz);
    std::optional<std::uint64_t> offset;
    std::uint64_t size = 0;
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= entries.size(); at += sizeof(Elf64_Dyn)) {
      Elf64_Dyn entry{};
      std::memcpy(&entry, &entries[at], sizeof entry);
      if (entry.d_tag == DT_STRTAB) offset = Segments{elf}.offset_of(entry.d_un.d_ptr);
      if (entry.d_tag == DT_STRSZ) size = entry.d_un.d_val;
    }
    if (offset) names_ = read_part(file, *offset, size);
  }

  [[nodiscard]] bool empty() const { return names_.size() <= 1; }

  // A linker may keep a name as the end of a longer one.
  [[nodiscard]] bool has(std::string_view name) const {
    return names_.find(std::string{name} + '\0') != std::string::npos;
  }

 private:
  std::string names_;  // each ended by a NUL
};

bool mentions_own_mappings(const Fd& file, const ElfFile& elf) {
  size_t bytes_left = most_bytes_searched;
  // Constants usually come after the code, which may be larger than the limit.
  return std::any_of(elf.segments().rbegin(), elf.segments().rend(), [&](const GElf_Phdr& segment) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) return false;
    const std::string bytes =
        read_part(file, segment.p_offset, std::min(segment.p_filesz, bytes_left));
    bytes_left -= bytes.size();
    return bytes.find("/proc/self/maps") != std::string::npos;
  });
}

// Those of libc, or of a file that takes their place and goes to the kernel itself, as tcmalloc
// does.
std::vector<Uprobe> find_mapping_functions(const ElfFile& elf, ElfFile::Among among) {
  const std::map<std::string, hl_mapping_call> calls{{"mmap", HL_MMAP},
                                                     {"mmap64", HL_MMAP},
                                                     {"munmap", HL_MUNMAP},
                                                     {"mremap", HL_MREMAP},
                                                     {"mprotect", HL_MPROTECT}};
  std::set<std::string> names;
  for (const auto& [name, call] : calls) names.insert(name);
  std::vector<Uprobe> uprobes;
  for (const auto& [name, address] : elf.find_symbols(names, among)) {
    const std::uint64_t offset = Segments{elf}.offset_of(address).value_or(0);
    const bool is_code = std::ranges::any_of(elf.code_sections(), [offset](const auto& section) {
      return offset - section.first < section.second;
    });
    if (is_code && std::ranges::count(uprobes, offset, &Uprobe::offset) == 0)
      uprobes.push_back({offset, 0, calls.at(name)});
  }
  return uprobes;
}

// A function stands in for a call that was not found in it.
MoverSigns read_mover(const Fd& file, const ElfFile& elf, const DynamicNames& names) {
  std::vector<Uprobe> calls = find_own_mapping_calls(file, elf);
  for (const Uprobe& function : find_mapping_functions(elf, ElfFile::Among::all_symbols)) {
    if (std::ranges::none_of(calls, [&function](const Uprobe& call) {
          return call.cookie == HL_AT_SYSTEM_CALL + function.cookie &&
                 call.offset - function.offset < longest_mapping_function;
        }))
      calls.push_back(function);
  }
  return {true, std::move(calls), names.empty()};
}

bool can_replace_code(const DynamicNames& names) {
  return names.has("mprotect") || names.has("mremap");
}

bool is_libc(const ElfFile& elf, const DynamicNames& names) {
  return names.has("posix_madvise") &&
         !elf.find_symbols({"__libc_start_main"}, ElfFile::Among::exports).empty();
}

// musl's loader is its libc, and shares one mmap with malloc and the program.
bool is_glibcs_loader(const ElfFile& elf, const DynamicNames& names) {
  return names.has("_rtld_global") &&
         !elf.find_symbols({"_rtld_global"}, ElfFile::Among::exports).empty();
}

std::vector<Uprobe> find_loading_calls(const Fd& file, const ElfFile& elf) {
  std::vector<Uprobe> calls;
  for (const Uprobe& call : find_own_mapping_calls(file, elf)) {
    if (call.cookie == HL_AT_SYSTEM_CALL + std::uint64_t{HL_MMAP})
      calls.push_back({call.offset, 0, HL_AT_SYSTEM_CALL + std::uint64_t{HL_LOAD}});
  }
  return calls;
}

// A library has to look up where the program's code is. So does every one that unwinds stacks, and
// many of those can map memory. They count only if they can also move a mapping, or ask for huge
// pages.
bool looks_for_programs_code(const Fd& file, const ElfFile& elf, const DynamicNames& names) {
  const bool can_map_code =
      names.has("mprotect") || names.has("memfd_create") || names.has("syscall");
  return (names.has("mremap") || (can_map_code && names.has("madvise"))) &&
         (names.has("dl_iterate_phdr") || mentions_own_mappings(file, elf));
}

}  // namespace

MoverSigns read_mover_signs(const Fd& file, const ElfFile& elf, Contents contents) {
  const DynamicNames names{file, elf};
  if (is_glibcs_loader(elf, names))
    return {.mapping_calls = find_loading_calls(file, elf), .is_loader = true};
  if (!is_libc(elf, names) && (contents.has_probes || looks_for_programs_code(file, elf, names))) {
    MoverSigns mover = read_mover(file, elf, names);
    if (can_replace_code(names) || !mover.mapping_calls.empty() ||
        (names.has("memfd_create") && !contents.has_lane &&
         (!contents.has_probes || looks_for_programs_code(file, elf, names))))
      return mover;
  }
  if (!names.has("mmap")) return {};
  return {.mapping_calls = find_mapping_functions(elf, ElfFile::Among::exports)};
}

bool may_move_programs_code(const Fd& file, const ElfFile& elf) {
  const DynamicNames names{file, elf};
  if (is_libc(elf, names) || !looks_for_programs_code(file, elf, names)) return false;
  // Every file with the runtime library would pass so far, so it gets the whole question.
  return read_probe_file(file, "a library").lane_controls.empty() ||
         read_mover_signs(file, elf, {.has_probes = false, .has_lane = true}).may_move_code;
}

MoverSigns read_known_mover(const Fd& file, const ElfFile& elf) {
  return read_mover(file, elf, DynamicNames{file, elf});
}

}  // namespace hookline
