// A TOML table that refuses unknown keys and wrong types, and says where they are.
#pragma once

#include <toml++/toml.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace hookline {

// Throws an Error that names the file and the line.
toml::table parse_toml(std::string_view text, const std::string& file_name);

class TomlTable {
 public:
  using Keys = std::initializer_list<std::string_view>;

  explicit TomlTable(const toml::table& table) : table_{&table} {}

  const TomlTable& allow_only(Keys known) const;
  [[nodiscard]] bool has(std::string_view key) const { return table_->contains(key); }
  [[nodiscard]] bool has_table(std::string_view key) const { return (*table_)[key].is_table(); }

  // In the order of the file.
  [[nodiscard]] std::vector<std::string> keys() const;

  // A missing key gives an empty value.
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] std::string required_text(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;  // one string or a list
  // Strings, numbers and truth values, as they would be typed after a flag.
  [[nodiscard]] std::vector<std::string> words(std::string_view key, bool may_be_list) const;
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] std::optional<long> integer(std::string_view key) const;
  [[nodiscard]] TomlTable table(std::string_view key) const;
  [[nodiscard]] std::vector<TomlTable> tables(std::string_view key) const;

  // Applies a parser to a string, and gives its Error the key's place.
  template <typename Parser>
  auto parsed(std::string_view key, Parser parse) const {
    const std::string source = required_text(key);
    try {
      return parse(source);
    } catch (const Error& error) {
      fail(key, error.what());
    }
  }

  // "FILE:LINE: key 'KEY'"
  [[nodiscard]] std::string place_of(std::string_view key) const;
  [[noreturn]] void fail(std::string_view key, std::string_view problem) const;

 private:
  const toml::table* table_;
};

}  // namespace hookline
