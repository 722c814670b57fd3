#pragma once

#include "runtimes/runtime.h"

namespace hookline {

Runtime dotnet_runtime();

}  // namespace hookline
