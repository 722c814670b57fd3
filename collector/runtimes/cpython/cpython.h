#pragma once

#include "runtimes/runtime.h"

namespace hookline {

Runtime cpython_runtime();

}  // namespace hookline
