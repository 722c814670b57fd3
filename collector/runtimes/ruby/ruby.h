#pragma once

#include "runtimes/runtime.h"

namespace hookline {

Runtime ruby_runtime();

}  // namespace hookline
