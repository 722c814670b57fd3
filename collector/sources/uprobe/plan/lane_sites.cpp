#include "sources/uprobe/plan/lane_sites.h"

#include <hookline_bpf/process_abi.h>

namespace hookline {
namespace {

PlannedSite telling_site(const ProbeSite& site, hl_change change) {
  PlannedSite planned{0, site.offset, site.semaphore_offset};
  planned.description.action = HL_TELL;
  planned.description.test_value = change;
  return planned;
}

}  // namespace

void take_lane(Plan& plan, const ProbeFile& file, const LaneSettings& settings) {
  if (settings.use == LaneUse::never || file.machine != this_machine) return;
  for (PlannedSite& site : plan.sites) {
    // An adapter may name a hook's probe too, and the lane knows nothing of its rule.
    const EventRule& event = plan.events[site.event];
    if (!event.from_hook || event.streamed || !file.twinned.contains(site.offset)) continue;
    site.offset += HOOKLINE_TWIN_DISTANCE;
    site.semaphore_offset += offsetof(hookline_gate, lane);
  }
  if (file.lane_controls.empty()) return;
  // An old lane is never asked for, but it must be found if an old collector has opened it.
  plan.lane_offer = file.lane_controls.at(lane::offer);
  if (file.lane_version != HOOKLINE_LANE_VERSION) {
    plan.notices.push_back(
        {0, Code::old_lane,
         "its events trap, which is slow, because it has a lane that cannot be read: " +
             other_lane_version(file.lane_version)});
    return;
  }
  std::vector<PlannedSite> sites{
      telling_site(file.lane_controls.at(lane::made_lane), HL_MADE_LANE),
      telling_site(file.lane_controls.at(lane::wants_lane), HL_WANTS_LANE)};
  if (settings.times_every_call)
    sites.push_back(telling_site(file.lane_controls.at(lane::time_all), HL_WANTS_LANE));
  plan.sites.insert(plan.sites.begin(), sites.begin(), sites.end());
}

}  // namespace hookline
