// Reads the USDT probes and hook schemas of an ELF file. The file is untrusted.
#pragma once

#include <hookline/lane_layout.h>
#include <hookline/schema.h>
#include <hookline_bpf/recipe_abi.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "binary/argument.h"
#include "binary/taken_stack.h"
#include "model/notice.h"

namespace hookline {

inline constexpr size_t max_note_bytes = size_t{16} << 20U;
inline constexpr size_t max_probe_sites = 100'000;

struct ProbeSite {
  std::string provider;
  std::string name;
  std::vector<Argument> arguments;
  std::uint64_t offset = 0;            // in the file
  std::uint64_t semaphore_offset = 0;  // 0 without one
  bool long_nop_follows = false;

  // Segments share the page of the site or of its semaphore, so a process maps it twice.
  bool on_shared_page = false;

  // These are of a function probe.
  std::string place{};            // for people
  std::uint64_t address = 0;      // as the file was linked
  std::vector<hl_step> recipe{};  // empty if its arguments are at hand

  // These are found only for --stacks (bpf/stacks.bpf.h). They need the address too.
  std::vector<hl_step> stack_recipe{};
  std::vector<hl_step> holder_recipe{};
  bool has_native_stack = false;

  [[nodiscard]] std::string probe() const { return provider + ':' + name; }
};

// A counter that a runtime keeps of some events, against which their probes are held.
struct OwnCounter {
  std::vector<std::string> events;      // it counts them together
  std::vector<std::string> collectors;  // one for each of the recipe's results, if it has labels
  std::vector<hl_step> recipe;
  bool is_reset_at_times = false;
};

// What the analysis of a file's code has found (code/finder.h).
struct FunctionProbes {
  std::vector<ProbeSite> sites;
  std::map<std::string, std::string> why_missing;  // by probe
  std::string runtime;                             // that the code is of, if it is a built-in one
  std::string version;                             // the file's text
  std::vector<OwnCounter> counters;                // of that runtime
  std::vector<Notice> notices;                     // of what its probes leave out
  std::string replaces;        // the runtime for a part of whose code it stands in
  StackNamerMaker make_namer;  // for the stacks that are not native
  std::map<std::string, std::string> why_no_stacks;  // by probe
};

struct ProbeFile {
  Machine machine = Machine::other;
  bool needs_loader = false;
  bool is_launcher = false;  // static, or Go with libc: it could hand on LD_AUDIT, unchecked
  bool is_32_bit = false;    // and has no probes, or it would have been refused
  std::vector<ProbeSite> sites;
  std::vector<HookSchema> hooks;
  std::set<std::uint64_t> twinned;  // the offsets of the sites that have a twin
  std::vector<ProbeSite>
      lane_controls;               // by hookline_lane_control_kind, if it has the runtime library
  std::uint32_t lane_version = 0;  // of those; never a later one than the collector's
  std::vector<std::string> bad_notes;  // why each was passed over
  FunctionProbes functions;

  // Whether there is anything to say of how it would be traced.
  [[nodiscard]] bool has_probes_or_code() const {
    return !sites.empty() || !functions.sites.empty() || !functions.why_missing.empty() ||
           !functions.runtime.empty();
  }
};

// Not only its notes are missing: it cannot run.
class CodeCutShort : public Error {
 public:
  using Error::Error;
};

// What is wrong with a lane of that version, and what to do about it.
std::string other_lane_version(std::uint32_t version);

bool is_elf(const Fd& file);

// Throws an Error that begins with `name` if the file cannot be read as a whole.
ProbeFile read_probe_file(const Fd& file, const std::string& name);

}  // namespace hookline
