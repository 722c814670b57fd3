#include "runtimes/ruby/ruby.h"

#include "launch/cache.h"
#include "runtimes/ruby/functions.h"

namespace hookline {

EmbeddedFiles embedded_ruby_adapter();

namespace {

InsideSwitch require_file(const Switch& setting) {
  return {{publish_file(setting.file_name, setting.file_text)},
          "had Ruby enable a TracePoint on calls" + setting.cost_clause()};
}

}  // namespace

Runtime ruby_runtime() {
  return {.name = "ruby",
          .title = "Ruby",
          .adapter = embedded_ruby_adapter().front(),
          .code_reader = {"rb_gc_count", ruby::find_probes},
          .switch_inside = require_file};
}

}  // namespace hookline
