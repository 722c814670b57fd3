// Decides, for one file, which sites to probe and what the BPF program does at each.
#pragma once

#include <hookline_bpf/abi.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "adapters/selection.h"
#include "binary/probe_file.h"
#include "model/notice.h"
#include "sources/uprobe/plan/missing_probes.h"
#include "sources/uprobe/plan/offered_events.h"

namespace hookline {

struct PlannedSite {
  size_t event = 0;  // in Plan::events
  std::uint64_t offset = 0;
  std::uint64_t semaphore_offset = 0;
  bool long_nop_follows = false;
  hl_site description{};  // its event and first argument are filled in when it is loaded
  std::vector<hl_argument> arguments{};
  std::vector<hl_step> recipe{};
  std::vector<hl_step> stack_recipe{};
  std::vector<hl_step> holder_recipe{};
  bool has_native_stack = false;
};

// An event that an adapter says its runtime's probes cannot give. A bridge may still give it.
struct UnavailableEvent {
  std::string runtime;
  std::string name;
  Notice notice;
};

struct Plan {
  std::set<std::string> runtimes;        // that the file has probes of, wanted or not
  std::set<std::string> offered_events;  // likewise
  std::vector<EventRule> events;
  std::vector<PlannedSite>
      sites;  // ends come first, so that a begin never waits for its end's probe
  std::vector<Notice> notices;
  std::vector<UnavailableEvent> unavailable;
  MissingProbes missing_probes;         // another file of the process may make up for these
  std::optional<ProbeSite> lane_offer;  // if the file has the runtime library
  bool has_shared_pages = false;

  // From the analysis of its code.
  std::set<std::uint64_t> function_offsets;             // where any hookline may have a probe
  std::map<std::string, std::string> why_no_functions;  // by runtime
  std::string runtime_of_code;
  std::string runtime_version;
  std::vector<OwnCounter> counters;  // of the events that are wanted
  StackNamerMaker make_namer;        // for those that are not native

  [[nodiscard]] bool has_stack_switches() const;
};

Plan make_plan(const ProbeFile& file, const std::string& file_name,
               const std::vector<Adapter>& adapters, const Selection& selection);

}  // namespace hookline
