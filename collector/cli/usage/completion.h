// Completion scripts: the fixed part in this folder, and a table made from the grammar.
#pragma once

#include <string>
#include <string_view>

#include "cli/usage/grammar.h"

namespace hookline::usage {

// The scripts call `hookline __events WORD...` with the line so far, for the names of events.
inline constexpr std::string_view events_query = "__events";

std::string render_bash_completion(const Grammar& grammar);
std::string render_zsh_completion(const Grammar& grammar);

}  // namespace hookline::usage
