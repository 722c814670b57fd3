// PHP's function probes. php.toml says which events they make.
#pragma once

#include "binary/code/finder.h"

namespace hookline::php {

void find_probes(Finder& finder);

}  // namespace hookline::php
