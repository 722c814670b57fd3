#include "inspect/ways.h"

#include <algorithm>
#include <array>

#include "sources/uprobe/plan/offered_events.h"

namespace hookline {
namespace {

Way& way_for(std::vector<Way>& ways, const std::string& runtime, std::string_view event) {
  const auto known = std::ranges::find_if(
      ways, [&](const Way& way) { return way.runtime == runtime && way.event == event; });
  return known != ways.end() ? *known : ways.emplace_back(Way{runtime, std::string{event}});
}

void add_table(Way& way, const EventRule& event, const SiteIndex& index) {
  way.hot = way.hot || event.hot;
  const std::vector<std::string>& lacking =
      index.has_any(event.probes) ? event.end_probes : event.probes;
  if (!event.unavailable.empty() || (!lacking.empty() && !index.has_any(lacking))) {
    way.why_not = event.unavailable.empty() ? index.why_missing(lacking) : event.unavailable;
    if (way.why_not.empty()) way.why_not = "it has no USDT probe " + lacking.front();
    return;
  }
  if (!event.lacks.empty()) way.why_not = event.lacks;
  for (const ProbeSite* site : index.sites_of(event.all_probes())) {
    const std::string place = site->place.empty() ? site->probe() : site->place;
    if (std::ranges::count(way.places, place) == 0) way.places.push_back(place);
    way.offsets.insert(site->offset);
    if (way.source == Way::Source::function) continue;
    way.source = event.from_hook       ? Way::Source::hook
                 : site->place.empty() ? Way::Source::usdt
                                       : Way::Source::function;
  }
}

void fall_back(Way& way, Way::Source source) {
  if (way.source == Way::Source::none) way.source = source;
}

}  // namespace

std::string_view Way::source_name() const {
  constexpr std::array names{"hook", "usdt", "function", "events", "counter", "none"};
  return names.at(static_cast<size_t>(source));
}

std::string_view Way::source_title() const {
  constexpr std::array titles{"hook",         "USDT probes", "function probes", "own event stream",
                              "own counters", "nothing"};
  return titles.at(static_cast<size_t>(source));
}

std::vector<Way> ways_of(const ProbeFile& file, const std::vector<Adapter>& adapters) {
  const SiteIndex index{file};
  const FunctionProbes& functions = file.functions;
  std::vector<EventRule> events = events_of(file, adapters);
  // An adapter that has found nothing in its own file can still say why.
  for (const Adapter& adapter : adapters) {
    if (std::ranges::count(events, adapter.runtime, &EventRule::runtime) == 0 &&
        !why_no_functions(file, adapter).empty())
      std::ranges::move(choose_tables(adapter, index), std::back_inserter(events));
  }
  std::vector<Way> ways;
  for (const EventRule& event : events)
    add_table(way_for(ways, event.runtime, event.name), event, index);
  for (const OwnCounter& counter : functions.counters) {
    if (!counter.collectors.empty())
      fall_back(way_for(ways, functions.runtime, counter.events.front()), Way::Source::counter);
  }
  if (const Adapter* adapter = find_adapter(adapters, functions.runtime)) {
    const CodeReader& reader = adapter->code_reader;
    for (const std::string_view name : reader.from_own_source) {
      Way& way = way_for(ways, functions.runtime, name);
      fall_back(way, reader.has_event_stream ? Way::Source::events : Way::Source::counter);
      way.hot = std::ranges::any_of(adapter->events, [name](const EventRule& event) {
        return event.name == name && event.hot;
      });
    }
  }
  return ways;
}

}  // namespace hookline
