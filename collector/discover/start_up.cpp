#include "discover/start_up.h"

#include <algorithm>

#include "base/text.h"

namespace hookline {

bool StartUp::has(const Switch& setting) const {
  const auto is_value = [&setting](std::string_view word) {
    if (!setting.same_as.empty() && word == setting.same_as) return true;
    return setting.file_name.empty() ? word == setting.value
                                     : word.find(setting.file_name) != std::string_view::npos;
  };
  if (setting.append && std::ranges::any_of(words, is_value)) return true;
  return std::ranges::any_of(environment, [&](std::string_view entry) {
    if (!consume(entry, setting.variable) || !consume(entry, "=")) return false;
    return is_value(entry) || (setting.append && std::ranges::any_of(split(entry, ' '), is_value));
  });
}

}  // namespace hookline
