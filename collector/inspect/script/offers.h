// The events that a subject's files could give to bpftrace, each from its best source.
#pragma once

#include <string>
#include <vector>

#include "inspect/script/blocks.h"

namespace hookline::bpftrace {

// One table of an event in one file.
struct Offer {
  using Sites = std::vector<const ProbeSite*>;

  ProbedFile file;
  EventRule rule;
  Sites sites{};
  Sites end_sites{};
  bool described = true;    // by a schema or an adapter
  Sites operation_sites{};  // of a pause
  Sites switch_sites{};     // of calls that need them to pair, if bpftrace can probe them
  std::string why_no_switches{};

  std::string refusal{};       // why bpftrace cannot use its function probes
  std::string why_fallback{};  // the refusal of the tables that it stands in for
};

std::vector<Offer> offers_of(const std::vector<ProbedFile>& files,
                             const std::vector<Adapter>& adapters);

}  // namespace hookline::bpftrace
