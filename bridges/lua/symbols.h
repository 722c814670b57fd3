// Symbols live for ever, so there is a limit to how many the host makes.
#pragma once

#include <hookline/hook.h>

#include <string_view>

namespace hookline::lua {

// Generated code has a limit of its own, so that it cannot crowd out the rest.
Symbol bounded_symbol(std::string_view name, bool is_generated) noexcept;

}  // namespace hookline::lua
