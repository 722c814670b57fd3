// The probe blocks of one event. They count and pair as bpf/spans.bpf.h does.
#pragma once

#include <string>
#include <vector>

#include "inspect/script/fields.h"

namespace hookline::bpftrace {

struct EventCode {
  std::string text;
  std::vector<std::string> setup_lines;   // for BEGIN
  std::vector<std::string> working_maps;  // not for printing
  bool has_keys = false;
  bool reads_text = false;
  BlockNeeds needs{};
};

// `maps` is shared by the whole program. Throws an Error that says why bpftrace cannot count it.
EventCode write_event(const EventSource& event, Names& maps);

}  // namespace hookline::bpftrace
