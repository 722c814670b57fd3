// What the writers of a page's data share.
#pragma once

#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/text.h"

namespace hookline {

using PageJson = nlohmann::ordered_json;

// Numbers each distinct text, since many processes and paths have the same methods.
class TextTable {
 public:
  size_t number(std::string_view text) {
    const auto [entry, is_new] = numbers_.try_emplace(printable(text), texts_.size());
    if (is_new) texts_.push_back(entry->first);
    return entry->second;
  }

  PageJson take() { return std::move(texts_); }

 private:
  std::unordered_map<std::string, size_t> numbers_;
  PageJson texts_ = PageJson::array();
};

template <typename Value>
PageJson or_null(const std::optional<Value>& value) {
  return value ? PageJson(*value) : PageJson{};
}

inline PageJson ns_or_null(std::optional<double> seconds) {
  if (!seconds) return nullptr;
  const double ns = *seconds * 1e9;
  return std::abs(ns) < 1e18 ? PageJson(std::llround(ns)) : PageJson(ns);
}

template <typename Items, typename Getter>
PageJson column(const Items& items, Getter get) {
  PageJson values = PageJson::array();
  for (const auto& item : items) values.push_back(std::invoke(get, item));
  return values;
}

// A column in which each number is the step from the one before. Moments pack better that way, and
// so do the numbers of new texts.
template <typename Items, typename Getter>
PageJson steps_column(const Items& items, Getter get) {
  std::uint64_t last = 0;
  return column(items, [&](const auto& item) {
    const std::uint64_t value = std::invoke(get, item);
    return static_cast<std::int64_t>(value - std::exchange(last, value));
  });
}

inline PageJson text_or_null(const std::optional<std::string>& text) {
  return text ? PageJson(printable(*text)) : PageJson{};
}

}  // namespace hookline
