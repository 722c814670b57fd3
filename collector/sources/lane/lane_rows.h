// Turns a lane's records, which are for each thread and hook, into a report's rows and call paths.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>

#include "adapters/selection.h"
#include "kernel/counters.h"
#include "kernel/loader.h"
#include "model/snapshot.h"
#include "sources/lane/records.h"

namespace hookline {

struct LaneReading {
  // Null for a hook that this collector does not report. The rule may lack some of its labels.
  std::function<const EventRule*(const HookSchema&)> rule_for;
  std::function<bool(const EventRule&)> wants_gauge;
  const Selection& selection;
  const KernelSettings& limits;  // so that the rows are as the kernel would have kept them
  bool is_last;  // until then an open span is no loss, and one that awaits its labels is in no row
  bool probes_fallback_sites = true;
  std::optional<Nanoseconds> exited_after{};  // for how long it was watched, if it has exited
};

std::string text_of_label(Piece::Kind kind, const LaneLabel& label);

// The rule under which a lane's hook was linked, or null. Two modules can give one name to hooks
// with different fields.
const EventRule* watched_rule_for(const HookSchema& hook,
                                  const std::map<EventId, const EventRule*>& watched);

// By event, the hashes of the labels that have a row of their own. Kept from one reading to the
// next, so that no count moves to the overflow row.
using AdmittedRows = std::map<std::string, std::unordered_set<std::uint64_t>>;

// Whether the lane itself has merged rows or dropped durations, which no option can undo.
bool has_run_out_of_room(const LaneRecords& records, const LaneReading& reading);

// Throws Error.
ProcessReport rows_of_lane(const LaneRecords& records, const LaneReading& reading,
                           AdmittedRows& admitted);

}  // namespace hookline
