// The Symbols of functions.
#pragma once

#include <hookline/hook.h>

#include <string_view>

namespace hookline::lua {

// For a function whose name found no memory.
inline constexpr Symbol unnamed{"[other]"};

// Null without memory. The caller may give it to hookline_retire once its function is gone.
const char* hold_name(std::string_view name) noexcept;

}  // namespace hookline::lua
