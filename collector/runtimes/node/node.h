#pragma once

#include "runtimes/runtime.h"

namespace hookline {

Runtime node_runtime();

}  // namespace hookline
