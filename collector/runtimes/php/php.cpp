#include "runtimes/php/php.h"

#include "launch/cache.h"
#include "runtimes/php/functions.h"
#include "runtimes/php/service.h"

namespace hookline {

EmbeddedFiles embedded_php_adapter();
EmbeddedFiles embedded_php_extension();

namespace {

// php_probes.c is an extension that fires PHP's probes without the cost of PHP's own switch.
InsideSwitch load_extension(const Switch& setting) {
  const EmbeddedFile& extension = embedded_php_extension().front();
  return {{publish_file(std::string{extension.name}, extension.bytes)},
          "turned PHP's probes on from inside, with no need for " + setting.variable};
}

}  // namespace

Runtime php_runtime() {
  return {.name = "php",
          .title = "PHP",
          .adapter = embedded_php_adapter().front(),
          .code_reader = {.marker = "zend_gc_collect_cycles",
                          .find_probes = php::find_probes,
                          .finds_stacks = true},
          .name_service = php::name_service,
          .switch_inside = load_extension};
}

}  // namespace hookline
