#include "sources/uprobe/links/catalog.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sources/uprobe/links/self_test.h"
#include "sources/uprobe/plan/function_probes.h"

namespace hookline {
namespace {

// In files and sites.
constexpr size_t max_unused_weight = 4096;
constexpr size_t max_offered_events = 2 * size_t{HL_MAX_SITES};

std::shared_ptr<LoadedPlan> failed_plan(const LoadedPlan& failed, const Error& error) {
  auto loaded = std::make_shared<LoadedPlan>(LoadedPlan{failed.version, failed.needs_loader});
  loaded->plan.notices.push_back(
      {0, Code::unreadable_file, fmt::format("a file's probes are not counted: {}", error.what())});
  return loaded;
}

}  // namespace

std::shared_ptr<const LoadedPlan> Catalog::plan_for(const Fd& file, const std::string& path) {
  const FileVersion version = version_of(file);
  if (const auto known = plans_.find(version); known != plans_.end())
    return with_open_namer(known->second, file);
  if (weight_since_forgetting_ > max_unused_weight) forget_unused();

  auto loaded = std::make_shared<LoadedPlan>(LoadedPlan{version});
  const ShortageWatch descriptors;
  try {
    // Other code is what a runtime made itself.
    if (is_elf(file)) read(*loaded, file, path);
  } catch (const TableFull& error) {
    return failed_plan(*loaded, error);
  } catch (const Error& error) {
    loaded = failed_plan(*loaded, error);
    if (descriptors.saw_shortage()) return loaded;  // a later try may succeed
  }
  weight_since_forgetting_ += 1 + loaded->plan.sites.size() + loaded->plan.offered_events.size() +
                              loaded->plan.notices.size();
  return with_open_namer(plans_[version] = std::move(loaded), file);
}

std::shared_ptr<const LoadedPlan> Catalog::with_open_namer(std::shared_ptr<const LoadedPlan> loaded,
                                                           const Fd& file) {
  if (loaded->namer != HL_NATIVE_NAMER && open_namers_.try_emplace(loaded->namer, loaded).second)
    stacks_->open_namer(loaded->namer, loaded->plan.make_namer(file));
  return loaded;
}

void Catalog::close_unused_namers() {
  std::vector<std::uint32_t> unused;
  for (const auto& [namer, plan] : open_namers_) {
    if (plan.use_count() <= 1) unused.push_back(namer);
  }
  for (const std::uint32_t namer : unused) open_namers_.erase(namer);
  if (!unused.empty()) stacks_->close_namers(unused);
}

void Catalog::read(LoadedPlan& loaded, const Fd& file, const std::string& path) {
  ProbeFile probes = read_all_probes(
      file, path, adapters_,
      selection_.names("method") ? selection_.filters : std::span<const std::string>{},
      stacks_ != nullptr);
  // It is only the way to the program, and its late attach would cast doubt on an exact report.
  if (probes.is_launcher && !probes.functions.runtime.empty() &&
      std::ranges::count(launchers_, base_name(path)) != 0)
    probes.functions = {};
  loaded.needs_loader = probes.needs_loader;
  loaded.is_launcher = probes.is_launcher;
  loaded.plan = make_plan(probes, path, adapters_, selection_);
  take_lane(loaded.plan, probes, lane_);
  if (stacks_ != nullptr && loaded.plan.make_namer) loaded.namer = ++last_namer_;
  if (offered_events_.size() < max_offered_events)
    offered_events_.insert(loaded.plan.offered_events.begin(), loaded.plan.offered_events.end());
  if (std::ranges::any_of(loaded.plan.events, &EventRule::is_gauge)) has_planned_gauge_ = true;
  if (loaded.plan.sites.size() > HL_MAX_SITES) {
    throw Error{"{} sites are selected, and the limit is {}; narrow --events",
                loaded.plan.sites.size(), int{HL_MAX_SITES}};
  }
  try {
    load(loaded);
  } catch (const TableFull&) {
    forget_unused();
    load(loaded);
  }
  if (probes.machine != this_machine) return;
  const ElfFile elf{file, path};
  loaded.mover = judge_as_mover(loaded, !probes.lane_controls.empty(), file, elf, path);
  if (!loaded.uprobes.empty() || !loaded.mover.mapping_calls.empty())
    loaded.code = std::make_shared<SiteCode>(file, elf, loaded.plan, loaded.uprobes,
                                             loaded.mover.mapping_calls);
}

MoverSigns Catalog::judge_as_mover(const LoadedPlan& loaded, bool has_lane, const Fd& file,
                                   const ElfFile& elf, const std::string& path) const {
  const auto adapter = std::ranges::find_if(adapters_, [&](const Adapter& each) {
    return each.moves_code &&
           (loaded.plan.runtimes.contains(each.runtime) || each.expects_probes_in(path));
  });
  if (adapter == adapters_.end())
    return read_mover_signs(file, elf, {!loaded.uprobes.empty(), has_lane});
  return adapter->moves_code == true ? read_known_mover(file, elf) : MoverSigns{};
}

// Goes on from where an earlier call ran out of room.
void Catalog::load(LoadedPlan& loaded) {
  const Plan& plan = loaded.plan;
  while (loaded.events.size() < plan.events.size()) {
    EventTicket event = events_.take(plan.events[loaded.events.size()]);
    if (!event)
      throw TableFull{"more than {} events are selected, the limit; narrow --events",
                      UINT16_MAX + 1};
    loaded.events.push_back(std::move(event));
  }
  while (loaded.entries.size() < plan.sites.size()) {
    const PlannedSite& site = plan.sites[loaded.entries.size()];
    if (site.long_nop_follows && !long_nop_is_faster_)
      long_nop_is_faster_ = long_nop_becomes_call(programs_, closer_);
    const bool on_long_nop = site.long_nop_follows && long_nop_is_faster_.value_or(false);
    hl_site description = site.description;
    if (description.action != HL_TELL)
      description.event = static_cast<EventId>(loaded.events[site.event]->first);
    if (description.stack_parts != 0 && !site.has_native_stack) description.namer = loaded.namer;
    loaded.entries.push_back(programs_.sites().describe(description, site.arguments, site.recipe,
                                                        site.stack_recipe, site.holder_recipe));
    loaded.uprobes.push_back({site.offset + (on_long_nop ? 1 : 0), site.semaphore_offset,
                              loaded.entries.back().number()});
  }
}

void Catalog::forget_unused() {
  std::erase_if(plans_, [](const auto& entry) { return entry.second.use_count() == 1; });
  weight_since_forgetting_ = 0;
}

}  // namespace hookline
