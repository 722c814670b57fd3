#include "sources/lane/lane_gauges.h"

#include <algorithm>

#include "adapters/hook_rule.h"
#include "model/gauges.h"
#include "model/label_hash.h"

namespace hookline {
namespace {

// By hookline_part, in the order of the fields. One that is not wanted has no name.
using GaugeRules = std::array<std::vector<EventRule>, 2>;

GaugeRules wanted_gauges_of(const HookSchema& hook, const LaneReading& reading) {
  GaugeRules rules;
  std::vector<EventRule> all = gauge_rules_for(hook);
  auto next = all.begin();
  for (const FieldSchema& field : hook.fields) {
    if (field.type != HOOKLINE_TYPE_LEVEL) continue;
    EventRule& rule = rules.at(field.part()).emplace_back(std::move(*next++));
    if (!reading.wants_gauge(rule)) rule.name.clear();
  }
  return rules;
}

// Nothing if the lane had no room for them.
std::optional<Labels> labels_of_gauge(const EventRule& rule, const LaneRecords::Row& row,
                                      hookline_part part) {
  Labels labels;
  if (rule.labels.empty()) return labels;
  if (row.is_overflow || (row.begin != no_record) != (part == HOOKLINE_PART_END)) return {};
  for (size_t place = 0; place < rule.labels.size(); ++place) {
    const LabelRule& label = rule.labels[place];
    labels.emplace_back(label.name, text_of_label(label.pieces.at(0).kind, row.labels.at(place)));
  }
  return labels;
}

}  // namespace

void add_gauges_of_lane(ProcessReport& report, const LaneRecords& records,
                        const LaneReading& reading, AdmittedRows& admitted) {
  if (records.levels.empty()) return;
  std::map<GaugeKey, size_t> places;
  for (size_t place = 0; place < report.gauges.size(); ++place)
    places.emplace(key_of(report.gauges[place]), place);
  std::vector<const LaneRecords::Levels*> in_order;
  in_order.reserve(records.levels.size());
  for (const LaneRecords::Levels& levels : records.levels) in_order.push_back(&levels);
  std::ranges::sort(in_order, {}, &LaneRecords::Levels::order);

  std::map<std::uint32_t, GaugeRules> rules;
  for (const LaneRecords::Levels* levels : in_order) {
    const LaneRecords::Row& row = records.rows[levels->row];
    if (!rules.contains(row.hook))
      rules[row.hook] = wanted_gauges_of(records.hooks[row.hook], reading);
    for (size_t index = 0; index < levels->levels.size(); ++index) {
      const EventRule& rule = rules[row.hook].at(levels->part).at(index);
      const hookline_lane_level& level = levels->levels[index];
      // Its first reading may have come while the lane was being copied.
      if (rule.name.empty() || level.min > level.max) continue;
      const std::optional<Labels> labels = labels_of_gauge(rule, row, levels->part);
      std::unordered_set<std::uint64_t>& known = admitted[rule.name];
      const std::uint64_t hash = labels ? hash_of_values(*labels) : 0;
      if (labels && known.size() < reading.limits.max_rows) known.insert(hash);
      if (!labels || !known.contains(hash)) {
        ++report.lost.map_full;
        continue;
      }
      const std::int64_t last = std::clamp(level.last, level.min, level.max);
      const Gauge first{rule.name, *labels, last};
      const auto [place, is_new] = places.try_emplace(key_of(first), report.gauges.size());
      if (is_new) report.gauges.push_back(first);
      for (const std::int64_t value : {level.min, level.max, last})
        report.gauges[place->second].add_reading(value);
    }
  }
  consolidate(report.gauges);
}

}  // namespace hookline
