#include "adapters/toml_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace hookline {

toml::table parse_toml(std::string_view text, const std::string& file_name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.find('\0') != std::string_view::npos) {
    throw Error{"{}:1: this is UTF-16 or binary; save the file as UTF-8", file_name};
  }
  // The library bounds nested values, but recurses once for each dot in a key.
  constexpr long max_dots_in_line = 200;
  size_t number = 1;
  long dots = 0;
  for (const char byte : text) {
    if (byte == '\n') ++number, dots = 0;
    if (byte == '.' && ++dots > max_dots_in_line) {
      throw Error{"{}:{}: a line may hold at most {} dots; split it", file_name, number,
                  max_dots_in_line};
    }
  }
  try {
    return toml::parse(text, file_name);
  } catch (const toml::parse_error& error) {
    throw Error{"{}:{}: not valid TOML: {}", file_name, error.source().begin.line,
                error.description()};
  }
}

const TomlTable& TomlTable::allow_only(Keys known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(known, key) == known.end()) {
      fail(key, fmt::format("unknown key; the keys here are {}", fmt::join(known, ", ")));
    }
  }
  return *this;
}

std::vector<std::string> TomlTable::keys() const {
  std::vector<std::string> names;
  for (const auto& [key, value] : *table_) names.emplace_back(key.str());
  std::ranges::stable_sort(names, [this](const std::string& a, const std::string& b) {
    return table_->get(a)->source().begin < table_->get(b)->source().begin;
  });
  return names;
}

std::string TomlTable::text(std::string_view key) const {
  if (!has(key)) return {};
  const auto* value = table_->get_as<std::string>(key);
  if (value == nullptr) fail(key, "must be a string in quotes");
  if (value->get().find('\0') != std::string::npos) fail(key, "must not hold a NUL");
  return value->get();
}

std::string TomlTable::required_text(std::string_view key) const {
  std::string value = text(key);
  if (value.empty()) fail(key, has(key) ? "must not be empty" : "is missing; add it");
  return value;
}

std::vector<std::string> TomlTable::texts(std::string_view key) const {
  if (!has(key)) return {};
  const auto* list = table_->get_as<toml::array>(key);
  if (list == nullptr) return {required_text(key)};
  std::vector<std::string> values;
  for (const toml::node& item : *list) {
    if (!item.is_string() || item.as_string()->get().empty())
      fail(key, "must be a list of strings that are not empty");
    values.push_back(item.as_string()->get());
  }
  return values;
}

std::vector<std::string> TomlTable::words(std::string_view key, bool may_be_list) const {
  const auto word_of = [&](const toml::node& item) -> std::string {
    if (const auto* number = item.as_integer()) return std::to_string(number->get());
    if (const auto* truth = item.as_boolean()) return truth->get() ? "true" : "false";
    if (!item.is_string()) fail(key, "must be a string in quotes, a whole number, true or false");
    const std::string& word = item.as_string()->get();
    if (word.empty() || word.find('\0') != std::string::npos)
      fail(key, "must not be empty, or hold a NUL");
    return word;
  };
  const auto* list = table_->get_as<toml::array>(key);
  if (list == nullptr) return {word_of(*table_->get(key))};
  if (!may_be_list) fail(key, "takes one value, not a list");
  std::vector<std::string> values;
  for (const toml::node& item : *list) values.push_back(word_of(item));
  return values;
}

bool TomlTable::flag(std::string_view key) const {
  if (has(key) && !(*table_)[key].is_boolean()) fail(key, "must be true or false, without quotes");
  return (*table_)[key].value_or(false);
}

std::optional<long> TomlTable::integer(std::string_view key) const {
  if (has(key) && !(*table_)[key].is_integer()) fail(key, "must be a whole number, without quotes");
  return (*table_)[key].value<long>();
}

TomlTable TomlTable::table(std::string_view key) const {
  static const toml::table empty;
  if (!has(key)) return TomlTable{empty};
  if (!has_table(key)) fail(key, fmt::format("must be a table, as in {}.name = ...", key));
  return TomlTable{*table_->get_as<toml::table>(key)};
}

std::vector<TomlTable> TomlTable::tables(std::string_view key) const {
  if (!has(key)) return {};
  if (!(*table_)[key].is_array_of_tables())
    fail(key, fmt::format("must be written [[{}]], with two brackets", key));
  std::vector<TomlTable> result;
  for (const toml::node& item : *table_->get_as<toml::array>(key))
    result.emplace_back(*item.as_table());
  return result;
}

std::string TomlTable::place_of(std::string_view key) const {
  const toml::source_region& place = has(key) ? table_->get(key)->source() : table_->source();
  return fmt::format("{}:{}: key '{}'", place.path ? *place.path : "",
                     std::max(place.begin.line, 1U), key);
}

void TomlTable::fail(std::string_view key, std::string_view problem) const {
  throw Error{"{}: {}", place_of(key), problem};
}

}  // namespace hookline
