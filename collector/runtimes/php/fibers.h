// The probes that tell PHP's fibers apart. The address of a fiber's context serves as its number.
#pragma once

#include "binary/code/finder.h"

namespace hookline::php {

// Only a PHP that has both fibers and probes for calls gets any. Throws NotFound.
void find_fibers(Finder& finder);

}  // namespace hookline::php
