#pragma once

#include "processes/service_names.h"

namespace hookline::hotspot {

// From OpenTelemetry's system properties, Spring's application name, or Tomcat's folder.
ServiceClue name_service(const StartUp& start_up);

}  // namespace hookline::hotspot
