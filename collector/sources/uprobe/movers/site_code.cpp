#include "sources/uprobe/movers/site_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "binary/elf_file.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;

#ifdef __x86_64__
constexpr std::string_view probe_breakpoint = "\xcc"sv;
constexpr std::string_view debugger_breakpoint = probe_breakpoint;
constexpr std::string_view short_nop = "\x90"sv;
#else
constexpr std::string_view probe_breakpoint = "\xa0\x00\x20\xd4"sv;
constexpr std::string_view debugger_breakpoint = "\x00\x00\x20\xd4"sv;
constexpr std::string_view short_nop = "\x1f\x20\x03\xd5"sv;
#endif

// The site of a hook on x86-64 is a nop, a ten-byte nop and a return, with nothing but padding
// around it. The last five bytes of the long nop are its operand.
constexpr size_t hook_site_size = 12;
constexpr size_t long_nop_operand_bits = 0b0111'1100'0000;

// A kernel can turn the long nop into a step over the red zone and a call. In a copy that is
// harmless, since the kernel lets it return. But another tracer may have a breakpoint before it.
bool is_hook_made_into_call(std::string_view code) {
  return (code.starts_with(short_nop) || code.starts_with(probe_breakpoint)) &&
         code.substr(1).starts_with("\x48\x8d\x64\x24\x80\xe8"sv) &&
         code[hook_site_size - 1] == '\xc3';
}

Surroundings read_surroundings(const Fd& file, const PlannedSite& site, std::uint64_t probe,
                               const std::set<std::uint64_t>& all_probes) {
  const std::uint64_t start = site.long_nop_follows
                                  ? site.offset
                                  : probe - std::min<std::uint64_t>(probe, Surroundings::reach);
  Surroundings around{
      read_at(file, start, site.long_nop_follows ? hook_site_size : 2 * Surroundings::reach),
      probe - start};
  around.bytes.resize(std::max(around.probe + probe_breakpoint.size(), around.bytes.size()));
  if (site.long_nop_follows) around.may_differ = long_nop_operand_bits;
  for (size_t at = 0; at < around.bytes.size(); at += short_nop.size()) {
    around.may_trap[at] = std::string_view{around.bytes}.substr(at).starts_with(short_nop) ||
                          all_probes.contains(start + at) || (site.long_nop_follows && at == 1);
  }
  return around;
}

enum class Found : std::uint8_t { other_code, no_breakpoint, breakpoint };

Found look_at_site(const ProcessMemory& memory, std::uint64_t address, const Surroundings& around) {
  const std::string code = memory.read(address - around.probe, around.bytes.size());
  if (!around.are_at_start_of(code)) return Found::other_code;
  return std::string_view{code}.substr(around.probe).starts_with(probe_breakpoint)
             ? Found::breakpoint
             : Found::no_breakpoint;
}

void lower_by_one(const ProcessMemory& memory, std::uint64_t semaphore) {
  std::uint16_t count = 0;
  std::string bytes = memory.read(semaphore, sizeof count);
  std::memcpy(&count, bytes.data(), bytes.size());
  if (count-- == 0) return;
  std::memcpy(bytes.data(), &count, bytes.size());
  memory.write(semaphore, bytes);
}

}  // namespace

bool starts_with_breakpoint(std::string_view code) {
  return code.starts_with(probe_breakpoint) || code.starts_with(debugger_breakpoint);
}

std::string describe_copied_code(const std::string& path) {
  return fmt::format(
      "it runs a copy of the code in {}, and the kernel cannot probe a copy, so the "
      "events there are not counted; programs do this to use huge pages, as PHP does "
      "unless opcache.huge_code_pages is 0, and Node.js does under --use-largepages",
      path);
}

bool Surroundings::are_at_start_of(std::string_view code) const {
  if (code.size() < bytes.size()) return false;
  if (may_differ.any() && is_hook_made_into_call(code)) return true;
  constexpr size_t step = probe_breakpoint.size();
  for (size_t at = 0; at < bytes.size(); at += step) {
    const std::string_view found = code.substr(at, step);
    if (found != std::string_view{bytes}.substr(at, step) && !may_differ[at] &&
        !(may_trap[at] && found == probe_breakpoint))
      return false;
  }
  return true;
}

std::string_view Surroundings::instruction() const {
  return std::string_view{bytes}.substr(probe, probe_breakpoint.size());
}

SiteCode::SiteCode(const Fd& file, const ElfFile& elf, const Plan& plan,
                   const std::vector<Uprobe>& uprobes, const std::vector<Uprobe>& guards)
    : segments_{elf} {
  // The offer of a lane is a probe too, which comes and goes by itself.
  std::vector<Uprobe> probes = uprobes;
  if (const auto& offer = plan.lane_offer) {
    probes.push_back({offer->offset, offer->semaphore_offset, 0});
    probes.push_back({offer->offset + second_half_distance, offer->semaphore_offset, 0});
  }
  std::set<std::uint64_t> all_probes = plan.function_offsets;
  for (const Uprobe& uprobe : probes) all_probes.insert(uprobe.offset);
  for (const Uprobe& guard : guards) all_probes.insert(guard.offset);
  std::map<std::pair<std::string, size_t>, size_t> known;
  for (size_t number = 0; number < probes.size(); ++number) {
    const Uprobe& uprobe = probes[number];
    const bool is_planned = number < plan.sites.size();
    Surroundings around = read_surroundings(file, is_planned ? plan.sites[number] : PlannedSite{},
                                            uprobe.offset, all_probes);
    const auto [entry, is_new] = known.try_emplace({around.bytes, around.probe}, known.size());
    if (is_new) surroundings_.push_back(std::move(around));
    sites_.push_back({is_planned ? std::optional{number} : std::nullopt,
                      segments_.address_of(uprobe.offset).value_or(0),
                      uprobe.semaphore_offset == 0
                          ? 0
                          : segments_.address_of(uprobe.semaphore_offset).value_or(0),
                      entry->second});
  }
  for (const Uprobe& guard : guards) {
    guards_.push_back(
        {std::nullopt, segments_.address_of(guard.offset).value_or(0), 0, surroundings_.size()});
    surroundings_.push_back(read_surroundings(file, {}, guard.offset, all_probes));
  }
}

std::vector<PlacedSite> SiteCode::place(const MappedFileId& file,
                                        const std::vector<Mapping>& mappings) const {
  return place(sites_, file, mappings);
}

std::vector<PlacedSite> SiteCode::place_guards(const MappedFileId& file,
                                               const std::vector<Mapping>& mappings) const {
  return place(guards_, file, mappings);
}

std::vector<PlacedSite> SiteCode::place(const std::vector<Site>& sites, const MappedFileId& file,
                                        const std::vector<Mapping>& mappings) const {
  std::vector<AddressRange> of_file;
  std::optional<std::uint64_t> shift;
  bool is_from_code = false;  // another mapping may be one that the process made to read the file
  for (const Mapping& mapping : mappings) {
    if (mapping.file != file) continue;
    of_file.push_back({mapping.start, mapping.end - mapping.start});
    if (is_from_code || (shift && !mapping.executable)) continue;
    shift = segments_.shift_in(mapping);
    is_from_code = shift && mapping.executable;
  }
  std::vector<PlacedSite> placed;
  if (!shift) return placed;
  for (const Site& site : sites) {
    const std::uint64_t address = site.address + *shift;
    placed.push_back(
        {site.number, site.surroundings, address, site.semaphore == 0 ? 0 : site.semaphore + *shift,
         std::ranges::any_of(
             of_file, [address](const AddressRange& range) { return range.contains(address); })});
  }
  return placed;
}

// The kernel has raised a semaphore once for each breakpoint, however many tracers share that.
void SiteCode::take_out_breakpoints(int thread, const std::vector<PlacedSite>& sites) const {
  const ProcessMemory memory{thread};
  for (const PlacedSite& site : sites) {
    const Surroundings& around = surroundings_[site.surroundings];
    if (!site.is_in_file || look_at_site(memory, site.address, around) != Found::breakpoint)
      continue;
    if (memory.write(site.address, around.instruction()) && site.semaphore != 0)
      lower_by_one(memory, site.semaphore);
  }
}

std::vector<Repair> SiteCode::repairs_for(std::string_view memory) const {
  std::vector<Repair> repairs;
  for (size_t at = memory.find(probe_breakpoint); at != std::string_view::npos;
       at = memory.find(probe_breakpoint, at + 1)) {
    const auto match = std::ranges::find_if(surroundings_, [&](const Surroundings& around) {
      return at >= around.probe && around.are_at_start_of(memory.substr(at - around.probe));
    });
    if (match != surroundings_.end()) repairs.push_back({at, match->instruction()});
  }
  return repairs;
}

bool SiteCode::settle_replaced_sites(int thread, const std::vector<PlacedSite>& sites) const {
  if (std::ranges::all_of(sites, &PlacedSite::is_in_file)) return false;
  const ProcessMemory memory{thread};
  std::set<std::uint64_t> semaphores;
  for (const PlacedSite& site : sites) {
    if (site.is_in_file) continue;
    const Surroundings& around = surroundings_[site.surroundings];
    const Found found = look_at_site(memory, site.address, around);
    if (found == Found::other_code) continue;
    if (found == Found::breakpoint) memory.write(site.address, around.instruction());
    semaphores.insert(site.semaphore);
  }
  const bool has_copy = !semaphores.empty();
  // The kernel would refuse to remove a breakpoint whose semaphore is already zero.
  for (const PlacedSite& site : sites) {
    if (site.is_in_file) semaphores.erase(site.semaphore);
  }
  semaphores.erase(0);
  constexpr std::string_view lowered = "\0\0"sv;
  for (const std::uint64_t semaphore : semaphores) {
    if (memory.read(semaphore, lowered.size()) != lowered) memory.write(semaphore, lowered);
  }
  return has_copy;
}

}  // namespace hookline
