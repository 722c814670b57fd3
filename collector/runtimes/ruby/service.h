#pragma once

#include "processes/service_names.h"

namespace hookline::ruby {

// From puma's tag.
ServiceClue name_service(const StartUp& start_up);

}  // namespace hookline::ruby
