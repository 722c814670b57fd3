// The manual page, hookline(1).
#pragma once

#include <string>
#include <string_view>

#include "cli/usage/grammar.h"

namespace hookline::usage {

// As roff, for the man macros. `date` is YYYY-MM-DD.
std::string render_manual(const Grammar& grammar, std::string_view date);

}  // namespace hookline::usage
