#include "follow/catalog.h"

#include "base/error.h"
#include "kernel/self_test.h"

namespace hookline {

const LoadedPlan& Catalog::plan_for(const Fd& file, const std::string& path) {
  const FileVersion version = version_of(file);
  const auto [entry, is_new] = plans_.try_emplace(version);
  LoadedPlan& loaded = entry->second;
  if (!is_new) return loaded;
  loaded.version = version;
  if (!is_elf(file)) return loaded;  // code that a runtime made itself

  try {
    const ProbeFile probes = read_probe_file(file, path);
    loaded.needs_loader = probes.needs_loader;
    loaded.plan = make_plan(probes, path, adapters_, selection_);
    offered_events_.insert(loaded.plan.offered_events.begin(), loaded.plan.offered_events.end());
    load(loaded);
  } catch (const Error& error) {
    loaded.plan = {};
    loaded.event_ids.clear();
    loaded.uprobes.clear();
    loaded.plan.notices.push_back(
        {0, "unreadable_file", fmt::format("a file's probes are not counted: {}", error.what())});
  }
  return loaded;
}

void Catalog::load(LoadedPlan& loaded) {
  if (loaded.plan.sites.size() > HL_MAX_SITES) {
    throw Error{"{} sites are selected, and the limit is {}; narrow --events",
                loaded.plan.sites.size(), int{HL_MAX_SITES}};
  }
  for (const EventRule& event : loaded.plan.events) loaded.event_ids.push_back(id_of(event));
  for (const PlannedSite& site : loaded.plan.sites) {
    if (site.long_nop_follows && !long_nop_is_faster_)
      long_nop_is_faster_ = long_nop_becomes_call(programs_, closer_);
    const bool on_long_nop = site.long_nop_follows && long_nop_is_faster_.value_or(false);
    hl_site description = site.description;
    description.event = loaded.event_ids[site.event];
    loaded.uprobes.push_back({site.offset + (on_long_nop ? 1 : 0), site.semaphore_offset,
                              programs_.describe_site(description, site.arguments)});
  }
}

EventId Catalog::id_of(const EventRule& event) {
  if (events_.size() == HL_MAX_SITES && !event_ids_.contains(event)) {
    throw Error{"more than {} events are selected, the limit; narrow --events", int{HL_MAX_SITES}};
  }
  const auto [entry, is_new] = event_ids_.try_emplace(event, static_cast<EventId>(events_.size()));
  if (is_new) events_.push_back(&entry->first);
  return entry->second;
}

}  // namespace hookline
