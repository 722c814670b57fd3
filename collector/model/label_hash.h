// Tells the labels of one event apart by their values.
#pragma once

#include <functional>

#include "model/gauge.h"

namespace hookline {

inline size_t hash_of_values(const Labels& labels) {
  size_t hash = 0;
  for (const auto& [name, value] : labels) hash = 31 * hash + std::hash<std::string>{}(value);
  return hash;
}

}  // namespace hookline
