#include "sources/uprobe/plan/stack_sites.h"

#include "binary/code/native_stacks.h"

namespace hookline {
namespace {

// A bridge only repeats the events of its runtime's own probes.
bool is_worth_a_stack(const EventRule& event) {
  const EventKind kind = event.kind();
  return !event.bridged && !event.is_gauge() &&
         (is_pause(kind) || kind == EventKind::exception || kind == EventKind::gc_cause ||
          kind == EventKind::lock_wait);
}

const std::vector<std::string>& last_probes_of(const EventRule& event) {
  return event.end_probes.empty() ? event.probes : event.end_probes;
}

}  // namespace

void add_native_stacks(CodeFile& code, ProbeFile& file, const std::vector<Adapter>& adapters) {
  std::map<std::string, bool> is_hook;  // by probe
  for (const EventRule& event : events_of(file, adapters)) {
    const Adapter* adapter = find_adapter(adapters, event.runtime);
    if (!is_worth_a_stack(event) ||
        (adapter != nullptr && adapter->code_reader.is_of_built_in_runtime()))
      continue;
    for (const std::string& probe : last_probes_of(event)) is_hook[probe] |= event.from_hook;
  }
  for (auto* sites : {&file.sites, &file.functions.sites}) {
    for (ProbeSite& site : *sites) {
      const auto wanted = is_hook.find(site.probe());
      if (wanted == is_hook.end() || !site.stack_recipe.empty()) continue;
      try {
        site.address = code.image().address_of_code(site.offset).value_or(0);
        Recipe recipe;
        write_native_stack(recipe, code, site.address, wanted->second);
        site.stack_recipe = recipe.steps();
        site.has_native_stack = true;
      } catch (const Error& error) {
        file.functions.why_no_stacks.emplace(site.probe(), error.what());
      }
    }
  }
}

void choose_stacks(EventRule& event, const ProbeFile& file, const SiteIndex& index) {
  if (!is_worth_a_stack(event)) return;
  if (event.ends_on_any_thread) {
    event.why_no_stacks = "it may end on another thread than it began on";
    return;
  }
  for (const ProbeSite* site : index.sites_of(last_probes_of(event))) {
    event.takes_stacks = event.takes_stacks || !site->stack_recipe.empty();
    const auto why = file.functions.why_no_stacks.find(site->probe());
    if (why != file.functions.why_no_stacks.end()) {
      event.why_no_stacks = why->second;
    } else if (site->stack_recipe.empty() && event.why_no_stacks.empty()) {
      event.why_no_stacks = "hookline cannot read this runtime's stack at that place";
    }
  }
}

void plan_stacks(PlannedSite& planned, const ProbeSite& site, const EventRule& event) {
  hl_site& description = planned.description;
  const auto action = description.action;
  if (!event.takes_stacks || site.stack_recipe.empty() ||
      (action != HL_COUNT && action != HL_END && action != HL_PAUSE_END))
    return;
  description.stack_parts = is_pause(event.kind()) ? HL_PAUSE_STACK : HL_EVENT_STACK;
  if (!site.holder_recipe.empty()) description.stack_parts |= HL_HOLDER_STACK;
  // The recipes find the file by the probe's own address, so the probe must not move.
  description.address = site.address;
  planned.long_nop_follows = false;
  planned.stack_recipe = site.stack_recipe;
  planned.holder_recipe = site.holder_recipe;
  planned.has_native_stack = site.has_native_stack;
}

}  // namespace hookline
