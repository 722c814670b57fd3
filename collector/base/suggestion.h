// "Did you mean", for a word that was refused.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

// The word that `typed` is a slip for, or the only one that it begins. Case does not matter.
std::optional<std::string> word_meant(std::string_view typed,
                                      const std::vector<std::string>& words);

// "; did you mean 'gc'?" to end a message with, or else `otherwise`.
std::string did_you_mean(const std::optional<std::string>& meant, std::string_view otherwise = "");

}  // namespace hookline
