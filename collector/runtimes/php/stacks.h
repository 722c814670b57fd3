// PHP's stacks. The engine has a frame for each call, of PHP code or of a built-in function, and
// each frame points to that of its caller.
#pragma once

#include <functional>

#include "binary/code/finder.h"

namespace hookline::php {

// Offsets that are the same in every PHP 7 and 8.
inline constexpr std::uint64_t text_in_string = 24;
inline constexpr std::uint64_t name_in_class = 8;

inline constexpr std::string_view collecting_function = "gc_collect_cycles";

// Call it once the probes have been added. `require_version` throws NotFound for an unknown one.
void find_stacks(Finder& finder, const std::function<void()>& require_version);

}  // namespace hookline::php
