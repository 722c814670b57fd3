#include "launch/environment.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "launch/cache.h"

namespace hookline {

Environment Environment::inherited() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return Environment{std::move(entries)};
}

std::string Environment::get(std::string_view name) const {
  for (std::string_view entry : entries_) {
    if (consume(entry, name) && consume(entry, "=")) return std::string{entry};
  }
  return {};
}

void Environment::set(std::string_view name, std::string_view value) {
  std::erase_if(entries_, [name](std::string_view entry) {
    return consume(entry, name) && entry.starts_with('=');
  });
  entries_.push_back(fmt::format("{}={}", name, value));
}

void Environment::append(std::string_view name, std::string_view item, char separator) {
  const std::string list = get(name);
  if (std::ranges::count(split(list, separator), item) != 0) return;
  set(name, list.empty() ? std::string{item} : fmt::format("{}{}{}", list, separator, item));
}

void Environment::prepend(std::string_view name, std::string_view item, char separator) {
  const std::string list = get(name);
  if (list.empty()) return set(name, item);
  if (split(list, separator).front() != item)
    set(name, fmt::format("{}{}{}", item, separator, list));
}

void Environment::turn_on(const Switch& setting) {
  const std::string value = setting.value_for(
      setting.file_name.empty() ? "" : publish_file(setting.file_name, setting.file_text));
  setting.append ? append(setting.variable, value, ' ') : set(setting.variable, value);
}

}  // namespace hookline
