#include "sources/uprobe/plan/offered_events.h"

#include <algorithm>

#include "adapters/hook_rule.h"

namespace hookline {
namespace {

// That of the runtime whose bridge the file is, if it is one.
const Adapter* bridged_adapter(const SiteIndex& index, const std::vector<Adapter>& adapters) {
  const auto found = std::ranges::find_if(
      adapters, [&index](const Adapter& adapter) { return index.has_any({adapter.bridge}); });
  return found == adapters.end() ? nullptr : &*found;
}

}  // namespace

SiteIndex::SiteIndex(const ProbeFile& file) : file_{file} {
  for (const auto* sites : {&file.sites, &file.functions.sites}) {
    for (const ProbeSite& site : *sites) sites_[site.probe()].push_back(&site);
  }
}

bool SiteIndex::has_any(const std::vector<std::string>& probes) const {
  return std::ranges::any_of(probes,
                             [this](const std::string& probe) { return sites_.contains(probe); });
}

std::vector<const ProbeSite*> SiteIndex::sites_of(const std::vector<std::string>& probes) const {
  std::vector<const ProbeSite*> all;
  for (const std::string& probe : probes) {
    if (const auto found = sites_.find(probe); found != sites_.end())
      all.insert(all.end(), found->second.begin(), found->second.end());
  }
  return all;
}

std::string SiteIndex::why_missing(const std::vector<std::string>& probes) const {
  const auto& reasons = file_.functions.why_missing;
  for (const std::string& probe : probes) {
    if (const auto found = reasons.find(probe); found != reasons.end()) return found->second;
  }
  return {};
}

std::vector<EventRule> choose_tables(const Adapter& adapter, const SiteIndex& index) {
  // Each fallback starts another way to give its event, and the first way that has probes is taken.
  std::map<std::string, size_t> ways;
  std::map<std::string, size_t> taken;
  std::vector<size_t> way_of_table;
  for (const EventRule& event : adapter.events) {
    way_of_table.push_back(ways[event.name] += event.is_fallback ? 1 : 0);
    if (index.has_any(event.probes)) taken.emplace(event.name, way_of_table.back());
  }
  std::vector<EventRule> events;
  for (size_t number = 0; number < adapter.events.size(); ++number) {
    const EventRule& event = adapter.events[number];
    // Without any, the way that the analysis has tried can best say why.
    if (!taken.contains(event.name) && !index.why_missing(event.probes).empty())
      taken.emplace(event.name, way_of_table[number]);
  }
  for (size_t number = 0; number < adapter.events.size(); ++number) {
    const EventRule& event = adapter.events[number];
    if (way_of_table[number] == taken.emplace(event.name, 0).first->second) events.push_back(event);
  }
  return events;
}

std::vector<EventRule> events_of(const ProbeFile& file, const std::vector<Adapter>& adapters) {
  const SiteIndex index{file};
  std::vector<EventRule> events;
  const Adapter* const bridged = bridged_adapter(index, adapters);
  for (const HookSchema& hook : file.hooks) {
    EventRule event = bridged == nullptr ? rule_for(hook) : rule_for(hook, *bridged);
    // A linker may drop an unused hook's site and keep its schema.
    if (!index.has_any(event.probes)) continue;
    // A bridge's other hooks are not the runtime's.
    if (event.bridged && !is_standard_event(event.name) && event.probes[0] != stack_switch_probe)
      continue;
    events.push_back(std::move(event));
    if (bridged == nullptr) std::ranges::move(gauge_rules_for(hook), std::back_inserter(events));
  }
  for (const Adapter& adapter : adapters) {
    const bool has_counter =
        file.functions.runtime == adapter.runtime && !file.functions.counters.empty();
    if (has_counter || std::ranges::any_of(adapter.events, [&index](const EventRule& event) {
          return index.has_any(event.probes);
        }))
      std::ranges::move(choose_tables(adapter, index), std::back_inserter(events));
  }
  return events;
}

std::optional<EventRule> calls_of_other_files(const SiteIndex& index,
                                              const std::vector<Adapter>& adapters) {
  const Adapter* const bridged = bridged_adapter(index, adapters);
  const HookSchema hook = standard_method_hook();
  EventRule calls = bridged == nullptr ? rule_for(hook) : rule_for(hook, *bridged);
  if (index.has_any(calls.probes) || !index.has_any({std::string{stack_switch_probe}}))
    return std::nullopt;
  return calls;
}

std::string why_no_functions(const ProbeFile& file, const Adapter& adapter) {
  const SiteIndex index{file};
  for (const EventRule& event : adapter.events) {
    if (std::string why = index.why_missing(event.probes); !why.empty()) return why;
  }
  return {};
}

}  // namespace hookline
