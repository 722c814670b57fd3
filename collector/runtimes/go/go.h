#pragma once

#include "runtimes/runtime.h"

namespace hookline {

Runtime go_runtime();

}  // namespace hookline
