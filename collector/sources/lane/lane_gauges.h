// Turns the levels that a lane's hooks have carried into a report's gauges.
#pragma once

#include "sources/lane/lane_rows.h"

namespace hookline {

// The report may have the same gauges from traps. Those came before the lane, so its last reading
// is the last.
void add_gauges_of_lane(ProcessReport& report, const LaneRecords& records,
                        const LaneReading& reading, AdmittedRows& admitted);

}  // namespace hookline
