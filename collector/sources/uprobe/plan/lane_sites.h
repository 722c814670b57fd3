// Moves a plan over to the fast lane, as far as its file allows.
#pragma once

#include "sources/settings.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline {

// The sites of hooks give way to their fallback sites. A file with the runtime library also gets
// the lane's own sites, which belong to no event and come first.
void take_lane(Plan& plan, const ProbeFile& file, const LaneSettings& settings);

}  // namespace hookline
