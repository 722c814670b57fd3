#include "base/suggestion.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace hookline {

std::optional<std::string> word_meant(std::string_view typed,
                                      const std::vector<std::string>& words) {
  if (typed.empty()) return std::nullopt;
  std::string lower{typed};
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));

  const auto is_begun = [&lower](const std::string& word) { return word.starts_with(lower); };
  if (std::ranges::count_if(words, is_begun) == 1) return *std::ranges::find_if(words, is_begun);

  // Two edits turn any short word into any other, so most of the typed letters must be there.
  std::vector<std::string> alike = words;
  std::erase_if(alike, [&lower](const std::string& word) {
    const auto shared = std::ranges::count_if(
        lower, [&word](char letter) { return word.find(letter) != std::string::npos; });
    return 2 * static_cast<size_t>(shared) <= lower.size();
  });
  auto meant = nearest_word(typed, alike);
  return meant ? meant : nearest_word(lower, alike);
}

std::string did_you_mean(const std::optional<std::string>& meant, std::string_view otherwise) {
  return meant ? "; did you mean '" + *meant + "'?" : std::string{otherwise};
}

}  // namespace hookline
