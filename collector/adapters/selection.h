// Which events the user wants.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "adapters/adapter.h"

namespace hookline {

enum class TimelineUse { never, outside_the_lane, always };

struct Selection {
  std::vector<std::string> patterns;  // none means every event that is not hot
  bool methods = false;
  bool classes = false;
  std::vector<std::string> filters{};  // globs for the methods to report; none means all
  bool call_paths = false;
  bool stacks = false;
  bool streams = false;                  // every event, with its fields
  bool streams_only_slow_calls = false;  // which the fast lane can do
  TimelineUse timeline = TimelineUse::never;
  std::vector<std::string> checked{};  // the events that --fail-if names

  // A hook's gauges come with the hook.
  [[nodiscard]] bool wants(const EventRule& event) const;

  // The registry's own hooks are in every program that links it, and its author did not write
  // them. So they get no row of zero, unless the user has asked for them.
  [[nodiscard]] bool hides_at_zero(const std::string& event) const;

  void drop_unwanted_labels(EventRule& event) const;

  // By its own name or flag. Only that sets a switch; neither a glob nor the default does.
  [[nodiscard]] bool names(const std::string& event) const;
};

// Throws UsageError for a name that no adapter has and that no hook is likely to have.
// `hooks` are the event names of the hooks that are known so far.
void check_event_names(const Selection& selection, const std::vector<Adapter>& adapters,
                       const std::set<std::string>& hooks);

// "; did you mean 'gc'?" for a name or glob that matches none of these events, or else nothing.
std::string suggest_event(const std::string& pattern, const std::set<std::string>& events);

// The patterns that match none of these events.
std::vector<std::string> unmatched_patterns(const Selection& selection,
                                            const std::set<std::string>& events);

}  // namespace hookline
