// All that the collector knows of one runtime. Each folder in runtimes/ makes one of these, and
// session/built_in.cpp lists them. Only the title and the adapter are required.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/embedded.h"
#include "outputs/metrics/otel_names.h"
#include "processes/service_names.h"
#include "sources/source.h"

namespace hookline {

// How `run` is about to start a command.
struct CommandPlan {
  const Selection& selection;
  bool has_bpf;
  bool has_audit_library;
};

// How the audit library turns a switch on inside a runtime.
struct InsideSwitch {
  std::vector<std::string> gifts;  // launch/audit/runtimes.h says what it does with them
  std::string description;         // continues "hookline ..." in the notice switch_set
};

struct Runtime {
  std::string_view name;   // as reports and its adapter have it
  std::string_view title;  // as messages have it
  EmbeddedFile adapter;
  std::span<const OtelName> otel_names{};
  CodeReader code_reader{};  // for its function probes
  // What its servers call themselves. It must keep nothing else of a command line.
  ServiceNamer name_service = nullptr;
  // For a switch whose `inside` is this runtime. Throws Error.
  InsideSwitch (*switch_inside)(const Switch&) = nullptr;
  // A wrapper hides which runtime will start, so this is called for every command.
  void (*prepare_command)(Environment&, const CommandPlan&) = nullptr;
  // A way to read this runtime besides the probes of its adapter. It must work without BPF.
  std::unique_ptr<Source> (*make_source)(const SourceContext&) = nullptr;
};

}  // namespace hookline
