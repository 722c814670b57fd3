// What --help prints, within 80 columns.
#pragma once

#include <string>

#include "cli/usage/grammar.h"

namespace hookline::usage {

std::string render_command_list(const Grammar& grammar, bool colours);
std::string render_help(const Grammar& grammar, bool colours);
std::string render_help(const Command& command, bool colours);

}  // namespace hookline::usage
