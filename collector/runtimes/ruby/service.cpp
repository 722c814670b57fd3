#include "runtimes/ruby/service.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "processes/start_up.h"

namespace hookline::ruby {
namespace {

// The titles are "puma 6.4.2 (ADDRESSES) [TAG]" and "puma: cluster worker 0: 4711 [TAG]". An
// address can hold the password of a key, and the tag can be missing.
std::optional<std::string_view> tag_in_title(std::string_view title) {
  const bool is_worker = consume(title, "puma: cluster worker ");
  if ((!is_worker && !consume(title, "puma ")) || title.empty() ||
      std::isdigit(static_cast<unsigned char>(title.front())) == 0)
    return std::nullopt;
  const std::string_view opening = is_worker ? " [" : ") [";
  const size_t start = title.rfind(opening);
  if (start == std::string_view::npos || !title.ends_with(']')) return "";
  title.remove_suffix(1);
  return title.substr(start + opening.size());
}

// Bundler joins the command line into one word before it loads the program.
bool starts_puma(const StartUp& start_up) {
  return std::ranges::any_of(start_up.words, [](std::string_view word) {
    return base_name(word.substr(0, word.find(' '))) == "puma";
  });
}

}  // namespace

ServiceClue name_service(const StartUp& start_up) {
  const std::optional<std::string_view> tag = tag_in_title(start_up.title());
  // Any Ruby program can start puma, as `rails server` does.
  if (!tag) return {.title = starts_puma(start_up) ? Title::imminent : Title::possible};

  // By default the tag is the name of the working folder. That of a release is only its date.
  ServiceClue clue{.title = Title::set};
  if (tag->find_first_not_of("0123456789") == std::string_view::npos) return clue;
  const bool is_common = tag == "app" || tag == "current" || tag == "src";
  (is_common ? clue.fallback : clue.name) = service_name_from(*tag);
  return clue;
}

}  // namespace hookline::ruby
