// The headline figures of a page, in plain words. Unlike a finding, a highlight is there whether or
// not anything is wrong. It claims no more than was seen.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

struct Highlight {
  std::string_view topic;    // a fixed word
  std::string_view section;  // of the page, with the details
  std::string title;
  std::string figure;
  std::string text{};
  std::string name{};               // of a method or an event
  std::string subject{};            // the name of `process`
  std::optional<size_t> process{};  // its place in the report or the comparison
  bool is_warning = false;
};

std::vector<Highlight> find_highlights(const Snapshot& snapshot);
std::vector<Highlight> find_changes(const Comparison& comparison);

}  // namespace hookline
