// Splits a list into runs of neighbours that have the same key.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

namespace hookline {

template <typename Item, typename KeyOf>
std::vector<std::span<const Item>> runs_by(std::span<const Item> items, KeyOf key_of) {
  std::vector<std::span<const Item>> runs;
  for (auto first = items.begin(); first != items.end(); first = runs.back().end()) {
    runs.emplace_back(first, std::find_if(first, items.end(), [&](const Item& item) {
                        return std::invoke(key_of, item) != std::invoke(key_of, *first);
                      }));
  }
  return runs;
}

}  // namespace hookline
