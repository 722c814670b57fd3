#include "runtimes/node/node.h"

#include <array>

#include "runtimes/node/functions.h"

namespace hookline {

EmbeddedFiles embedded_node_adapter();

namespace {

constexpr auto gc_types = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"scavenge", "minor"}, {"minor mark-sweep", "minor"}, {"mark-compact", "major"}});

constexpr std::array otel_names{
    OtelName{"node",
             "hookline_gc_duration_seconds",
             "v8js.gc.duration",
             MetricKind::histogram,
             "s",
             "How long V8's garbage collections took.",
             {.label = "collector", .name = "v8js.gc.type", .values = gc_types}},
};

}  // namespace

Runtime node_runtime() {
  return {.name = "node",
          .title = "Node.js",
          .adapter = embedded_node_adapter().front(),
          .otel_names = otel_names,
          .code_reader = {node::start_symbol, node::find_probes}};
}

}  // namespace hookline
