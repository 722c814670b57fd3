#pragma once

#include "processes/service_names.h"

namespace hookline::php {

// From the pool that a worker of PHP-FPM belongs to.
ServiceClue name_service(const StartUp& start_up);

}  // namespace hookline::php
