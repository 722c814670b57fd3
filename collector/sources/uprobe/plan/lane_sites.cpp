#include "sources/uprobe/plan/lane_sites.h"

#include <hookline_bpf/process_abi.h>

#include <map>

namespace hookline {
namespace {

PlannedSite telling_site(const ProbeSite& site, hl_change change) {
  PlannedSite planned{0, site.offset, site.semaphore_offset};
  planned.description.action = HL_TELL;
  planned.description.test_value = change;
  return planned;
}

// Only the kernel has the evidence for a verdict, so a pause that the lane counts must trap too. It
// does so as an event of its own, which the governor may suspend without any loss to the counts.
PlannedSite evidence_site(Plan& plan, PlannedSite& counting, std::map<size_t, size_t>& copies) {
  const auto [copy, is_new] = copies.try_emplace(counting.event, plan.events.size());
  if (is_new) {
    EventRule event = plan.events[counting.event];
    event.evidence_for = event.kind();
    event.name = pause_evidence_event;
    event.governed = event.always_ends = true;
    plan.events.push_back(std::move(event));
  }
  PlannedSite site = counting;
  site.event = copy->second;
  counting.description.clue = HL_NO_CLUE;
  counting.description.stack_parts = 0;
  return site;
}

}  // namespace

void take_lane(Plan& plan, const ProbeFile& file, const LaneSettings& settings) {
  if (settings.use == LaneUse::never || file.machine != this_machine) return;
  std::vector<PlannedSite> for_evidence;
  std::map<size_t, size_t> copies;
  for (PlannedSite& site : plan.sites) {
    // An adapter may name a hook's probe too, and the lane knows nothing of its rule.
    const EventRule& event = plan.events[site.event];
    if (!event.may_take_lane() || !file.twinned.contains(site.offset)) continue;
    // Only the kernel takes stacks. That of a pause comes with its evidence.
    if (event.takes_stacks && !is_pause(event.kind())) continue;
    if (site.description.clue == HL_CLUE_PAUSE)
      for_evidence.push_back(evidence_site(plan, site, copies));
    site.offset += HOOKLINE_TWIN_DISTANCE;
    site.semaphore_offset += offsetof(hookline_gate, lane);
  }
  plan.sites.insert(plan.sites.end(), for_evidence.begin(), for_evidence.end());
  if (file.lane_controls.empty()) return;
  // An old lane is never asked for, but it must be found if an old collector has opened it.
  plan.lane_offer = file.lane_controls.at(HOOKLINE_LANE_OFFER);
  if (file.lane_version != HOOKLINE_LANE_VERSION) {
    plan.notices.push_back(
        {0, Code::old_lane,
         "its events trap, which is slow, because it has a lane that cannot be read: " +
             other_lane_version(file.lane_version)});
    return;
  }
  std::vector<PlannedSite> sites{
      telling_site(file.lane_controls.at(HOOKLINE_LANE_MADE), HL_MADE_LANE),
      telling_site(file.lane_controls.at(HOOKLINE_LANE_WANTED), HL_WANTS_LANE)};
  if (settings.times_every_call)
    sites.push_back(telling_site(file.lane_controls.at(HOOKLINE_LANE_TIME_ALL), HL_WANTS_LANE));
  plan.sites.insert(plan.sites.begin(), sites.begin(), sites.end());
}

}  // namespace hookline
