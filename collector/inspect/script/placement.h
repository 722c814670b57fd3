// Where bpftrace can put a function probe.
//
// Debian's bpftrace 0.17 has no disassembler, so it accepts only two kinds of uprobe:
//
// - One at the start of a symbol. A site that stands a few instructions later can be moved there,
//   if those instructions only compute in registers.
// - With --unsafe, a number that no symbol covers, which it takes for an offset in the file.
//
// It takes a number that a symbol covers for an address, and refuses one inside a function. So a
// site inside a function that has a symbol can be reached only where the file's offsets lie apart
// from its addresses, as they do in an executable that is not position-independent.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "inspect/survey.h"

namespace hookline::bpftrace {

struct Placement {
  struct Source {
    size_t word;  // of pt_regs
    std::uint64_t offset;
  };

  std::string refusal{};      // why there is no place, in which case the rest is unset
  std::string target{};       // the attach point's last part: a symbol, or an offset
  std::uint64_t address = 0;  // of the probe, as the file was linked
  bool needs_unsafe = false;

  // Of a probe that was moved: how to work out each register that the site would have had.
  std::optional<std::map<size_t, Source>> registers{};
};

using Placements = std::map<std::uint64_t, Placement>;  // by the address of a site

// `opened` is the surveyed file. If that cannot be read, every placement is a refusal.
Placements place_function_probes(const Fd& opened, const SurveyedFile& file);

Placements refuse_function_probes(const SurveyedFile& file, const std::string& why);

}  // namespace hookline::bpftrace
