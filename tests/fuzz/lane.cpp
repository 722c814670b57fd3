// A lane's memory. The input is its header, and then its chunks from the second on.
#include <fcntl.h>

#include <algorithm>

#include "adapters/hook_rule.h"
#include "base/text.h"
#include "fuzzing.h"
#include "model/merge.h"
#include "sources/lane/lane_gauges.h"

namespace hookline::fuzz {
namespace {

Fd lane_with(std::string_view input) {
  Fd file = file_with(input.substr(0, sizeof(hookline_lane_header)));
  input.remove_prefix(std::min(input.size(), sizeof(hookline_lane_header)));
  require(lseek(file.get(), HOOKLINE_LANE_CHUNK_BYTES + HOOKLINE_LANE_RING_BYTES, SEEK_SET) > 0 &&
              write_all(file.get(), input) && ftruncate(file.get(), HOOKLINE_LANE_MAX_BYTES) == 0 &&
              fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0,
          "the fuzzer can make a lane");
  return file;
}

// As `serve` reads it, with few rows, or as `run` does at the end.
ProcessReport read_rows(const LaneWords& words, const LaneWords& baseline, bool as_serve) {
  std::set<EventRule> rules;
  const Selection selection{.patterns = {}, .call_paths = !as_serve};
  const KernelSettings limits{.backend = {}, .max_rows = as_serve ? 2U : 100U};
  const LaneReading reading{
      [&rules](const HookSchema& hook) { return &*rules.insert(rule_for(hook)).first; },
      [](const EventRule&) { return true; }, selection, limits, !as_serve};
  AdmittedRows admitted;
  ProcessReport process;
  const LaneRecords records = decode_lane(words, baseline, as_serve);
  merge(process, rows_of_lane(records, reading, admitted));
  add_gauges_of_lane(process, records, reading, admitted);
  return process;
}

}  // namespace

void lane_memory(std::string_view input) {
  const auto words = unless_refused([&] { return LaneFile{lane_with(input)}.copy(); });
  if (!words) return;
  unless_refused([&] { return read_rows(*words, {}, true); });
  const auto process = unless_refused([&] { return read_rows(*words, {}, false); });
  if (!process) return;
  for (const Row& row : process->rows) {
    for (const auto& [name, value] : row.labels)
      require(valid_utf8(value) == value && count_characters(value) <= HOOKLINE_LANE_MAX_TEXT + 1,
              "a label is short and valid UTF-8", value);
  }
  check_table_and_json({.seconds = 1, .backend = "none", .processes = {*process}, .notices = {}});

  const ProcessReport since = read_rows(*words, *words, false);
  require(since.lost == Losses{} &&
              std::ranges::all_of(since.rows, [](const Row& row) { return row.count == 0; }),
          "nothing from before the baseline is counted");
}

}  // namespace hookline::fuzz
