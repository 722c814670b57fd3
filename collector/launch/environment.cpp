#include "launch/environment.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>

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

void Environment::turn_on(const std::set<const Switch*>& switches) {
  // A runtime may read only the last file that an option names. So switches with one option share
  // a file, and it goes before any of the user's own.
  std::map<std::pair<std::string, std::string>, Switch> by_option;
  for (const Switch* setting : switches) {
    const auto [entry, is_first] =
        by_option.try_emplace({setting->variable, setting->value}, *setting);
    if (is_first || setting->file_name.empty()) continue;
    entry->second.file_name += '+' + setting->file_name;
    entry->second.file_text += setting->file_text;
  }
  for (const auto& [option, setting] : by_option) {
    const bool has_file = !setting.file_name.empty();
    const std::string value =
        setting.value_for(has_file ? publish_file(setting.file_name, setting.file_text) : "");
    if (!setting.append) {
      set(setting.variable, value);
    } else if (has_file) {
      prepend(setting.variable, value, ' ');
    } else {
      append(setting.variable, value, ' ');
    }
  }
}

}  // namespace hookline
