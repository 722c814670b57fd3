#pragma once

#include "runtimes/runtime.h"

namespace hookline {

Runtime php_runtime();

}  // namespace hookline
