#include "adapters/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/suggestion.h"
#include "base/text.h"

namespace hookline {
namespace {

std::optional<std::string> event_meant(std::string_view typed,
                                       const std::vector<std::string>& events) {
  // A name without its first part, as `pause` or `checkout`, or with a provider that it lacks.
  std::vector<std::string> ends_alike = events;
  std::erase_if(ends_alike, [typed](const std::string& event) {
    return !event.ends_with(fmt::format(".{}", typed)) &&
           !event.ends_with(fmt::format("_{}", typed)) && !typed.ends_with('.' + event);
  });
  if (ends_alike.size() == 1) return ends_alike[0];
  if (auto meant = word_meant(typed, events)) return meant;

  std::vector<std::string> short_names(events.size());
  std::ranges::transform(events, short_names.begin(), [](const std::string& event) {
    return event.substr(event.find('.') + 1);
  });
  const auto meant = word_meant(typed, short_names);
  if (!meant) return std::nullopt;
  return events[static_cast<size_t>(std::ranges::find(short_names, *meant) - short_names.begin())];
}

// Only for a glob that is a stem and a star. A slip may have made the stem longer or shorter.
std::optional<std::string> glob_meant(std::string_view stem,
                                      const std::vector<std::string>& events) {
  if (stem.empty() || is_glob(stem)) return std::nullopt;
  std::vector<std::string> stems;
  for (const size_t length : {stem.size(), stem.size() + 1, stem.size() - 1}) {
    for (const std::string& event : events) stems.push_back(event.substr(0, length));
  }
  const auto meant = word_meant(stem, stems);
  return meant ? std::optional{*meant + '*'} : std::nullopt;
}

}  // namespace

bool Selection::names(const std::string& event) const {
  return (methods && kind_of(event) == EventKind::method) ||
         (classes && is_class_event(kind_of(event))) || std::ranges::count(patterns, event) != 0;
}

bool Selection::wants(const EventRule& event) const {
  if (names(event.name)) return true;
  if (patterns.empty()) return !event.hot;
  return any_glob_matches(patterns, event.name) ||
         (!event.gauge_of.empty() && any_glob_matches(patterns, event.gauge_of));
}

bool Selection::hides_at_zero(const std::string& event) const {
  constexpr auto of_the_registry = std::to_array<std::string_view>(
      {"registry.slow_listener", "registry.listeners_changed", "registry.code_interest_changed",
       "registry.library_loaded"});
  const auto asks_for_it = [&event](const std::string& pattern) {
    return pattern.starts_with("registry") && glob_matches(pattern, event);
  };
  return std::ranges::count(of_the_registry, event) != 0 &&
         std::ranges::none_of(patterns, asks_for_it) && std::ranges::count(checked, event) == 0;
}

void Selection::drop_unwanted_labels(EventRule& event) const {
  if (!classes && is_class_event(event.kind()))
    std::erase_if(event.labels, [](const LabelRule& label) { return label.name == "class"; });
}

void check_event_names(const Selection& selection, const std::vector<Adapter>& adapters,
                       const std::set<std::string>& hooks) {
  std::set<std::string> known = hooks;
  for (const Adapter& adapter : adapters) {
    for (const EventRule& event : adapter.events) known.insert(event.name);
  }
  for (const std::string& name : selection.patterns) {
    if (is_glob(name) || is_standard_name(name) || known.contains(name)) continue;
    const size_t dot = name.find('.');
    if (dot == std::string::npos) {
      throw UsageError{
          "unknown event '{}': the standard events are {}, and any other is provider.name (see "
          "hookline list){}",
          name, fmt::join(standard_events, ", "), suggest_event(name, known)};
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
          "later, write '{0}*'){2}",
          name, fmt::join(siblings, ", "), suggest_event(name, known)};
    }
  }
}

std::string suggest_event(const std::string& pattern, const std::set<std::string>& events) {
  if (is_standard_name(pattern)) return "";  // spelled right, though nobody has it
  const std::vector<std::string> names{events.begin(), events.end()};
  if (pattern.ends_with('*'))
    return did_you_mean(glob_meant(pattern.substr(0, pattern.size() - 1), names));
  return did_you_mean(event_meant(pattern, names));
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
