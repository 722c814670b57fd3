#include "runtimes/go/go.h"

#include <array>

#include "runtimes/go/functions.h"

namespace hookline {

EmbeddedFiles embedded_go_adapter();

namespace {

constexpr std::array otel_names{
    OtelName{"go", "hookline_gc_duration_seconds", "go.memory.gc.cycles", MetricKind::counter,
             "{gc_cycle}", "Cycles of Go's collector that ended while it was watched."},
    OtelName{"go", "hookline_gc_pause_duration_seconds", "go.memory.gc.pause.duration",
             MetricKind::histogram, "s", "How long Go's collector stopped the program each time."},
    OtelName{"go", "hookline_go_heap_goal_bytes", "go.memory.gc.goal", MetricKind::up_down_counter,
             "By", "The size of the heap by which the next cycle is to end."},
};

}  // namespace

Runtime go_runtime() {
  return {.name = "go",
          .title = "Go",
          .adapter = embedded_go_adapter().front(),
          .otel_names = otel_names,
          .code_reader = {.marker = go::build_info_section,
                          .find_probes = go::find_probes,
                          .is_left_alone = go::is_container_tool,
                          .finds_stacks = true}};
}

}  // namespace hookline
