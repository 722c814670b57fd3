// The environment of the command that `run` starts.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/adapter.h"

namespace hookline {

class Environment {
 public:
  explicit Environment(std::vector<std::string> entries) : entries_{std::move(entries)} {}
  static Environment inherited();

  [[nodiscard]] std::string get(std::string_view name) const;
  void set(std::string_view name, std::string_view value);

  // Adds an item to the end of a list, unless it is there already.
  void append(std::string_view name, std::string_view item, char separator);

  // Puts an item at the front of a list, unless it is first already.
  void prepend(std::string_view name, std::string_view item, char separator);

  // Throws Error if a switch's file cannot be written.
  void turn_on(const std::set<const Switch*>& switches);

  [[nodiscard]] const std::vector<std::string>& entries() const { return entries_; }

 private:
  std::vector<std::string> entries_;
};

}  // namespace hookline
