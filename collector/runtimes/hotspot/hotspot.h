#pragma once

#include "runtimes/runtime.h"

namespace hookline {

Runtime hotspot_runtime();

}  // namespace hookline
