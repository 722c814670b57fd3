#include "runtimes/ruby/ruby.h"

#include <array>

#include "launch/cache.h"
#include "runtimes/ruby/functions.h"
#include "runtimes/ruby/service.h"

namespace hookline {

EmbeddedFiles embedded_ruby_adapter();

namespace {

constexpr std::array collector_events{name_of(EventKind::gc), name_of(EventKind::gc_cause),
                                      name_of(EventKind::gc_pause)};
constexpr CodeReader::Replacement modular_collector{
    "rb_gc_impl_gc_count", collector_events,
    "it is a modular collector, which has no probes; unset RUBY_GC_LIBRARY to have the built-in "
    "one"};

InsideSwitch require_file(const Switch& setting) {
  return {{publish_file(setting.file_name, setting.file_text)},
          "had Ruby enable a TracePoint on calls" + setting.cost_clause()};
}

}  // namespace

Runtime ruby_runtime() {
  return {.name = "ruby",
          .title = "Ruby",
          .adapter = embedded_ruby_adapter().front(),
          .code_reader = {.marker = "rb_gc_count",
                          .find_probes = ruby::find_probes,
                          .replacement = modular_collector,
                          .finds_stacks = true},
          .name_service = ruby::name_service,
          .switch_inside = require_file};
}

}  // namespace hookline
