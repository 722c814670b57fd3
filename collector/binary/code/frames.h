// The bounds of functions, from the table by which exceptions unwind. Stripping leaves it alone.
#pragma once

#include <optional>

#include "binary/code/image.h"

namespace hookline {

// A function, or a part that the compiler has moved out of one because it seldom runs.
struct Fragment {
  Extent extent;
  bool starts_inside_frame = false;  // so nobody calls it: it is such a part
  Address description = 0;           // in .eh_frame
};

std::optional<Fragment> find_fragment(const Image& image, Address address);

}  // namespace hookline
