#include "binary/probe_file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <tuple>

#include "base/error.h"
#include "binary/elf_file.h"

namespace hookline {
namespace {

constexpr std::uint32_t usdt_note_type = 3;
constexpr size_t max_name_bytes = 256;
constexpr size_t max_argument_bytes = 2048;
constexpr size_t max_bad_notes = 20;

struct UsdtNote {
  std::uint64_t address = 0;
  std::uint64_t base = 0;
  std::uint64_t semaphore = 0;
  std::string_view provider;
  std::string_view name;
  std::string_view arguments;
};

std::optional<UsdtNote> decode_usdt_note(std::string_view body) {
  std::array<std::uint64_t, 3> addresses{};
  if (body.size() < sizeof addresses) return std::nullopt;
  std::memcpy(addresses.data(), body.data(), sizeof addresses);
  body.remove_prefix(sizeof addresses);
  UsdtNote note{addresses[0], addresses[1], addresses[2], {}, {}, {}};
  for (std::string_view* text : {&note.provider, &note.name, &note.arguments}) {
    const size_t end = body.find('\0');
    const bool is_name = text != &note.arguments;
    if (end > (is_name ? max_name_bytes : max_argument_bytes) || (is_name && end == 0))
      return std::nullopt;
    *text = body.substr(0, end);
    body.remove_prefix(end + 1);
  }
  return note;
}

class SiteReader {
 public:
  SiteReader(const Fd& file, const ElfFile& elf, ProbeFile& result)
      : file_{file}, elf_{elf}, result_{result}, base_{elf.section_address(".stapsdt.base")} {}

  void add(std::string_view body) {
    auto note = decode_usdt_note(body);
    if (!note) return reject("a probe note is malformed");
    // The linker dropped the code and kept its note.
    if (note->address == 0 || note->address == ~std::uint64_t{0}) return;
    if (base_ && note->base != 0) {
      const std::uint64_t prelink_shift = *base_ - note->base;
      note->address += prelink_shift;
      if (note->semaphore != 0) note->semaphore += prelink_shift;
    }

    ProbeSite site{std::string{note->provider}, std::string{note->name},
                   parse_arguments(note->arguments, result_.machine)};
    if (site.arguments.size() > HOOKLINE_MAX_ARGUMENTS)
      site.arguments.resize(HOOKLINE_MAX_ARGUMENTS);
    site.arguments.shrink_to_fit();
    if (!place(site, note->address, note->semaphore)) return;
    // Code folding leaves several notes for one probe at one address.
    if (!seen_.emplace(site.offset, site.provider, site.name).second) return;
    addresses_.push_back(note->address);
    result_.sites.push_back(std::move(site));
  }

  // All of them or none.
  void add_lane_controls(std::string_view body) {
    std::array<hookline_lane_control, HOOKLINE_LANE_CONTROLS> controls{};
    if (body.size() != sizeof controls) return reject("the lane's note is malformed");
    std::memcpy(controls.data(), body.data(), sizeof controls);
    std::vector<ProbeSite> sites;
    for (const hookline_lane_control& control : controls) {
      ProbeSite& site = sites.emplace_back(ProbeSite{"hookline", "lane", {}});
      if (!place(site, control.site, control.semaphore) || site.on_shared_page) return;
    }
    result_.lane_controls = std::move(sites);
  }

  // `probes` are those of hooks. No other probe has a twin.
  void find_twins(const std::set<std::string>& probes) {
    // Where a tool has rearranged the code, another probe may lie in a twin's place.
    const std::set<std::uint64_t> taken{addresses_.begin(), addresses_.end()};
    for (size_t index = 0; index < result_.sites.size(); ++index) {
      const ProbeSite& site = result_.sites[index];
      if (site.semaphore_offset == 0 || site.semaphore_offset % sizeof(hookline_gate) != 0 ||
          !probes.contains(site.probe()) ||
          taken.contains(addresses_[index] + HOOKLINE_TWIN_DISTANCE))
        continue;
      ProbeSite twin{site.provider, site.name, {}};
      if (place(twin, addresses_[index] + HOOKLINE_TWIN_DISTANCE, 0) &&
          twin.long_nop_follows == site.long_nop_follows)
        result_.twinned.insert(site.offset);
    }
  }

  void reject(std::string why) {
    if (result_.bad_notes.size() < max_bad_notes) result_.bad_notes.push_back(std::move(why));
  }

  void resolve_symbols() {
    std::set<std::string> names;
    for (const ProbeSite& site : result_.sites) {
      for (const Argument& argument : site.arguments) {
        if (argument.location && !argument.symbol.empty()) names.insert(argument.symbol);
      }
    }
    const auto symbols = elf_.find_symbols(names);
    for (size_t index = 0; index < result_.sites.size(); ++index) {
      for (Argument& argument : result_.sites[index].arguments) {
        if (!argument.location || argument.symbol.empty()) continue;
        result_.sites[index].long_nop_follows = false;  // moving the probe would move %rip
        if (const auto symbol = symbols.find(argument.symbol); symbol != symbols.end()) {
          const std::uint64_t distance = symbol->second - addresses_[index];
          argument.location->constant =
              static_cast<__s64>(static_cast<__u64>(argument.location->constant) + distance);
        } else {
          argument.location.reset();
        }
      }
    }
  }

 private:
  // Finds a site and its semaphore in the file. Returns false, and says why, if it cannot be
  // probed.
  bool place(ProbeSite& site, std::uint64_t address, std::uint64_t semaphore) {
    const auto refuse = [&](std::string_view what, std::string_view fault) {
      reject(fmt::format("{}probe {} {}", what, site.probe(), fault));
      return false;
    };
    const GElf_Phdr* code = segment_of(address, PF_X);
    if (code == nullptr) return refuse("", "lies outside the file's code");
    site.offset = address - code->p_vaddr + code->p_offset;
    if (!read_nops(site)) return refuse("", "does not point at a nop");
    if (semaphore == 0) return true;
    const GElf_Phdr* data = segment_of(semaphore, PF_W);
    if (data == nullptr || segment_of(semaphore + 1, PF_W) != data)
      return refuse("the semaphore of ", "lies outside the file's data");
    site.semaphore_offset = semaphore - data->p_vaddr + data->p_offset;
    if (semaphore % 2 != 0 || site.semaphore_offset % 2 != 0)
      return refuse("the semaphore of ", "is not aligned");
    // The kernel raises the semaphore in the first writable mapping, once for each breakpoint.
    site.on_shared_page =
        first_to_map(site.semaphore_offset, PF_W) != data || times_mapped(site.offset) > 1;
    return true;
  }

  [[nodiscard]] const GElf_Phdr* segment_of(std::uint64_t address, unsigned flag) const {
    const auto found = std::ranges::find_if(elf_.segments(), [&](const GElf_Phdr& segment) {
      return segment.p_type == PT_LOAD && (segment.p_flags & flag) != 0 &&
             address - segment.p_vaddr < segment.p_filesz;
    });
    return found == elf_.segments().end() ? nullptr : &*found;
  }

  static bool maps_page_of(const GElf_Phdr& segment, std::uint64_t offset) {
    static const auto page_size = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    return segment.p_type == PT_LOAD && segment.p_filesz != 0 &&
           segment.p_offset / page_size <= offset / page_size &&
           offset / page_size <= (segment.p_offset + segment.p_filesz - 1) / page_size;
  }

  [[nodiscard]] const GElf_Phdr* first_to_map(std::uint64_t offset, unsigned flag) const {
    return &*std::ranges::find_if(elf_.segments(), [&](const GElf_Phdr& segment) {
      return (segment.p_flags & flag) != 0 && maps_page_of(segment, offset);
    });
  }

  [[nodiscard]] long times_mapped(std::uint64_t offset) const {
    return std::ranges::count_if(elf_.segments(),
                                 [offset](const GElf_Phdr& s) { return maps_page_of(s, offset); });
  }

  // A breakpoint in the middle of an instruction would corrupt the target.
  bool read_nops(ProbeSite& site) const {
    using namespace std::string_view_literals;
    const std::string code = read_at(file_, site.offset, 11);
    if (result_.machine == Machine::arm64)
      return site.offset % 4 == 0 && code.starts_with("\x1f\x20\x03\xd5"sv);
    if (result_.machine != Machine::x86_64) return true;
    site.long_nop_follows = code == "\x90\x66\x2e\x0f\x1f\x84\0\0\0\0\0"sv;
    return code.starts_with('\x90') || code.starts_with("\x0f\x1f"sv) ||
           code.starts_with("\x66\x2e\x0f\x1f"sv);
  }

  const Fd& file_;
  const ElfFile& elf_;
  ProbeFile& result_;
  std::optional<std::uint64_t> base_;
  std::set<std::tuple<std::uint64_t, std::string, std::string>> seen_;
  std::vector<std::uint64_t> addresses_;  // of result_.sites
};

std::set<std::string> probes_of(const std::vector<HookSchema>& hooks) {
  std::set<std::string> probes;
  for (const HookSchema& hook : hooks) {
    const std::string probe = hook.provider + ':' + hook.name;
    hook.has(HOOKLINE_HOOK_SPAN) ? probes.insert({probe + "_begin", probe + "_end"})
                                 : probes.insert({probe});
  }
  return probes;
}

// Before any note is decoded, since a site takes many times the memory of its note.
void require_notes_within_limits(const ElfFile& elf, const std::string& name) {
  for (const char* section : {".note.stapsdt", ".note.hookline", ".note.hookline.lane"}) {
    size_t count = 0;
    elf.for_each_note(section, max_note_bytes, [&](const ElfNote&) {
      if (++count > max_probe_sites)
        throw Error{"{} has more than {} probes, the limit", name, max_probe_sites};
    });
  }
}

Machine machine_of(const GElf_Ehdr& header) {
  if (header.e_machine == EM_X86_64) return Machine::x86_64;
  return header.e_machine == EM_AARCH64 ? Machine::arm64 : Machine::other;
}

}  // namespace

std::string other_lane_version(std::uint32_t version) {
  return fmt::format(
      "it has version {}, {}", version,
      version < HOOKLINE_LANE_VERSION
          ? "from an earlier hookline; link it again with this one's library or hookline.h"
          : "which needs a newer hookline");
}

bool is_elf(const Fd& file) {
  std::array<char, SELFMAG> magic{};
  return pread(file.get(), magic.data(), magic.size(), 0) == SELFMAG &&
         std::memcmp(magic.data(), ELFMAG, SELFMAG) == 0;
}

ProbeFile read_probe_file(const Fd& file, const std::string& name) {
  const ElfFile elf{file, name};
  if (elf.header().e_type == ET_REL)
    throw Error{"{} is an object file; link it, and name the result", name};
  ProbeFile result;
  result.machine = machine_of(elf.header());
  result.needs_loader = elf.loads_libraries(file);
  result.is_launcher =
      result.needs_loader ? elf.section_address(".go.buildinfo").has_value() : !elf.has_loader();
  result.is_32_bit = elf.is_32_bit();
  if (result.is_32_bit) {
    if (!elf.section_address(".note.stapsdt")) return result;
    throw Error{"{} is a 32-bit file, and 32-bit is not supported; build it for x86-64 or arm64",
                name};
  }

  require_notes_within_limits(elf, name);
  SiteReader sites{file, elf, result};
  const bool sites_whole =
      elf.for_each_note(".note.stapsdt", max_note_bytes, [&](const ElfNote& note) {
        if (note.owner == "stapsdt" && note.type == usdt_note_type) sites.add(note.body);
      });
  if (!sites_whole)
    sites.reject("section .note.stapsdt is malformed, and its later probes are lost");
  sites.resolve_symbols();

  std::set<std::string> declared;
  bool is_supported = true;
  const bool hooks_whole =
      elf.for_each_note(".note.hookline", max_note_bytes, [&](const ElfNote& note) {
        if (note.owner != HOOKLINE_NOTE_OWNER) return;
        if (note.type != HOOKLINE_LAYOUT_VERSION) {
          return sites.reject(
              fmt::format("a hook has layout version {}, which needs a newer hookline", note.type));
        }
        auto hook = decode_schema(note.body);
        if (!hook) return sites.reject("a hook's schema note is malformed");
        is_supported = is_supported && hook->has(HOOKLINE_HOOK_HAS_LANE);
        if (declared.insert(hook->provider + ':' + hook->name).second)
          result.hooks.push_back(std::move(*hook));
      });
  if (!hooks_whole)
    sites.reject("section .note.hookline is malformed, and its later hooks are lost");
  if (!is_supported) {
    result.hooks.clear();
    sites.reject(
        "its hooks are not counted, because some were compiled with headers older than 0.1.0; "
        "build it again");
    return result;
  }
  // BOLT moves sites, and mends only their USDT notes. Twins and the lane's controls have none.
  if (elf.section_address(".note.bolt_info") || elf.section_address(".bolt.org.text"))
    return result;
  sites.find_twins(probes_of(result.hooks));
  const bool lane_whole =
      elf.for_each_note(".note.hookline.lane", max_note_bytes, [&](const ElfNote& note) {
        if (note.owner != HOOKLINE_NOTE_OWNER) return;
        if (note.type <= HOOKLINE_LANE_VERSION) {
          result.lane_version = note.type;
          return sites.add_lane_controls(note.body);
        }
        sites.reject(
            fmt::format("its lane has version {}, which needs a newer hookline, so its events trap",
                        note.type));
      });
  if (!lane_whole) sites.reject("section .note.hookline.lane is malformed, so its events trap");
  return result;
}

}  // namespace hookline
