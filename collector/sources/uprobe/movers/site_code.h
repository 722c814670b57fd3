// The code around each probe of a file. By it a breakpoint is recognised in a copy of that code,
// wherever the copy lies, and the instruction beneath it is put back.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/links.h"
#include "processes/memory.h"
#include "processes/segments.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline {

// The offer of a lane is two probes on one semaphore: on a nop that nobody calls, and on the return
// that follows it by so many bytes.
inline constexpr std::uint64_t second_half_distance = this_machine == Machine::x86_64 ? 1 : 4;

// What the kernel and debuggers write over an instruction.
bool starts_with_breakpoint(std::string_view code);

// The text of the notice for a process that runs a copy of the code in that file.
std::string describe_copied_code(const std::string& path);

// The file's bytes on both sides of one probe.
struct Surroundings {
  static constexpr size_t reach = 16;

  std::string bytes;
  size_t probe = 0;                     // where the probe is in them
  std::bitset<2 * reach> may_trap{};    // a nop, on which any tracer may have a breakpoint
  std::bitset<2 * reach> may_differ{};  // an operand that the kernel does not put back

  // Whether `code` begins with these bytes, breakpoints aside.
  [[nodiscard]] bool are_at_start_of(std::string_view code) const;
  [[nodiscard]] std::string_view instruction() const;

  bool operator==(const Surroundings&) const = default;
};

// A probe in one process.
struct PlacedSite {
  std::optional<size_t> number;  // in the plan; a guard and the offer of a lane have none
  size_t surroundings;
  std::uint64_t address;
  std::uint64_t semaphore;  // 0 without one
  bool is_in_file;          // as opposed to other memory that has taken the file's place
};

struct Repair {
  size_t at;
  std::string_view instruction;
};

class SiteCode {
 public:
  // `uprobes` are those of the plan's sites, and `guards` any that the guard has in the same file.
  // Throws Error.
  SiteCode(const Fd& file, const ElfFile& elf, const Plan& plan, const std::vector<Uprobe>& uprobes,
           const std::vector<Uprobe>& guards);

  [[nodiscard]] std::vector<PlacedSite> place(const MappedFileId& file,
                                              const std::vector<Mapping>& mappings) const;

  [[nodiscard]] std::vector<PlacedSite> place_guards(const MappedFileId& file,
                                                     const std::vector<Mapping>& mappings) const;

  // Does in the process what the kernel would do if their links were closed, but at once. A new
  // link puts the breakpoints back.
  void take_out_breakpoints(int thread, const std::vector<PlacedSite>& sites) const;

  // For each breakpoint in `memory` that is a copy of one of these probes.
  [[nodiscard]] std::vector<Repair> repairs_for(std::string_view memory) const;

  // Looks for sites that a copy has replaced, and returns whether there are any. It repairs what
  // is left in them, and lowers their semaphores, which the kernel can no longer do.
  [[nodiscard]] bool settle_replaced_sites(int thread, const std::vector<PlacedSite>& sites) const;

 private:
  struct Site {
    std::optional<size_t> number;
    std::uint64_t address;    // as the file was linked
    std::uint64_t semaphore;  // likewise, or 0
    size_t surroundings;
  };

  [[nodiscard]] std::vector<PlacedSite> place(const std::vector<Site>& sites,
                                              const MappedFileId& file,
                                              const std::vector<Mapping>& mappings) const;

  Segments segments_;
  std::vector<Site> sites_;
  std::vector<Site> guards_;
  std::vector<Surroundings> surroundings_;  // each once: a program's own hooks all look alike
};

}  // namespace hookline
