#pragma once

#include "processes/service_names.h"

namespace hookline::cpython {

// From gunicorn's process name, or its application.
ServiceClue name_service(const StartUp& start_up);

}  // namespace hookline::cpython
