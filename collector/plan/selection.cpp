#include "plan/selection.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace hookline {

bool Selection::names(const std::string& event) const {
  return (methods && event == "method") ||
         (classes && (event == "class_load" || event == "class_unload")) ||
         std::ranges::count(patterns, event) != 0;
}

bool Selection::wants(const EventRule& event) const {
  if (names(event.name)) return true;
  return patterns.empty() ? !event.hot : any_glob_matches(patterns, event.name);
}

void Selection::drop_unwanted_labels(EventRule& event) const {
  if (!classes && (event.name == "class_load" || event.name == "class_unload"))
    std::erase_if(event.labels, [](const LabelRule& label) { return label.name == "class"; });
}

void check_event_names(const Selection& selection, const std::vector<Adapter>& adapters,
                       const std::set<std::string>& hooks) {
  std::set<std::string> known = hooks;
  for (const Adapter& adapter : adapters) {
    for (const EventRule& event : adapter.events) known.insert(event.name);
  }
  for (const std::string& name : selection.patterns) {
    if (is_glob(name) || is_standard_event(name) || known.contains(name)) continue;
    const size_t dot = name.find('.');
    if (dot == std::string::npos) {
      throw UsageError{
          "unknown event '{}': the standard events are {}, and any other is provider.name (see "
          "hookline list)",
          name, fmt::join(standard_events, ", ")};
    }
    // A provider that is not known yet may come with a library, so only a known one can be checked.
    constexpr size_t max_listed = 20;
    std::vector<std::string> siblings;
    for (const std::string& event : known) {
      if (siblings.size() < max_listed && event.starts_with(name.substr(0, dot + 1)))
        siblings.push_back(event);
    }
    if (!siblings.empty()) {
      throw UsageError{
          "unknown event '{0}': its provider has {1} (for a hook in a library that is loaded "
          "later, write '{0}*')",
          name, fmt::join(siblings, ", ")};
    }
  }
}

std::vector<std::string> unmatched_patterns(const Selection& selection,
                                            const std::set<std::string>& events) {
  std::vector<std::string> patterns = selection.patterns;
  if (selection.methods) patterns.emplace_back("method");
  std::erase_if(patterns, [&events](const std::string& pattern) {
    return std::ranges::any_of(
        events, [&pattern](const std::string& event) { return glob_matches(pattern, event); });
  });
  return patterns;
}

}  // namespace hookline
