#include "runtimes/php/service.h"

#include "base/text.h"
#include "processes/start_up.h"

namespace hookline::php {

// The master's title is "php-fpm: master process (FILE)", and a worker's is "php-fpm: pool NAME".
ServiceClue name_service(const StartUp& start_up) {
  std::string_view title = start_up.title();
  if (consume(title, "php-fpm: pool "))
    return {.name = service_name_from(title), .title = Title::set};
  const bool is_master = title.starts_with("php-fpm: ") ||
                         base_name(start_up.executable).find("-fpm") != std::string_view::npos;
  return {.title = is_master ? Title::in_children : Title::never};
}

}  // namespace hookline::php
