// Reads the words of one command, and hands each value to its option.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/usage/grammar.h"

namespace hookline {

// Returns the names of the options that were given. Both throw UsageError.
std::set<std::string> parse_words(const usage::Command& command, std::vector<std::string> words);

// A variable or a key of a settings file goes through its flag's own checks.
void assign(const usage::Option& option, const std::vector<std::string>& values);

}  // namespace hookline
