#include "adapters/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace hookline {

bool is_name(std::string_view text, std::string_view also_allowed) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, [also_allowed](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '_' ||
                  also_allowed.find(static_cast<char>(letter)) != std::string_view::npos;
         });
}

std::string name_at(const TomlTable& table, std::string_view key, std::string_view also_allowed) {
  std::string name = table.required_text(key);
  if (!is_name(name, also_allowed)) {
    table.fail(key, fmt::format("'{}' may hold only letters, digits and _{}, and no digit first",
                                name, also_allowed));
  }
  return name;
}

}  // namespace hookline
