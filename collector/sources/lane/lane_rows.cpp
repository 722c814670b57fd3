#include "sources/lane/lane_rows.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "adapters/calls.h"
#include "adapters/hook_rule.h"
#include "adapters/label_text.h"
#include "base/error.h"
#include "base/text.h"
#include "model/stopped_time.h"
#include "sources/lane/path_times.h"

namespace hookline {
namespace {

constexpr std::uint64_t overflow_hash = 0;
constexpr size_t max_row_bytes = HOOKLINE_LANE_MAX_BYTES;

std::uint64_t mix_in(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return (hash ^ hash >> 32U) * 0xd6e8feb86659fd93 | 1U;
}

// What the report makes of one hook.
struct Event {
  const EventRule* rule = nullptr;
  std::vector<std::pair<const LabelRule*, size_t>> labels{};  // each with its place in its part
  bool has_end_labels = false;
};

Event event_for(const HookSchema& hook, const LaneReading& reading) {
  Event event{reading.rule_for(hook)};
  if (event.rule == nullptr) return event;
  std::array<size_t, 2> places{};
  for (const LabelRule& offered : rule_for(hook).labels) {
    const size_t place = places.at(offered.at_end ? 1 : 0)++;
    event.has_end_labels = event.has_end_labels || offered.at_end;
    const auto wanted = std::ranges::find(event.rule->labels, offered);
    if (wanted != event.rule->labels.end()) event.labels.emplace_back(&*wanted, place);
  }
  return event;
}

class RowMaker {
 public:
  RowMaker(const LaneRecords& records, const LaneReading& reading, AdmittedRows& admitted)
      : records_{records},
        reading_{reading},
        admitted_{admitted},
        hashes_(records.rows.size()),
        places_(records.rows.size()) {
    for (const HookSchema& hook : records.hooks) events_.push_back(event_for(hook, reading));
  }

  ProcessReport make() {
    report_.lost = {.map_full = records_.uncounted + records_.unbucketed +
                                (reading_.probes_fallback_sites ? 0 : records_.left_to_twin),
                    .unpaired = records_.ends_without_begin};
    for (std::uint32_t index = 0; index < records_.rows.size(); ++index) add_row(index);
    add_paths();
    add_durations();
    for (Row& row : rows_) {
      if (row.durations && row.durations->sampled == row.durations->samples())
        row.durations->sampled.reset();
      report_.rows.push_back(std::move(row));
    }
    for (const Event& event : events_) {
      if (event.rule != nullptr) report_.rows.push_back(blank_row(*event.rule));
    }
    return std::move(report_);
  }

 private:
  static Row blank_row(const EventRule& rule) {
    Row row{.name = rule.name, .trapped = 0};
    if (rule.is_span()) row.durations.emplace();
    return row;
  }

  [[nodiscard]] const Event& event_of(std::uint32_t index) const {
    return events_[records_.rows[index].hook];
  }

  [[nodiscard]] Labels labels_of(std::uint32_t index) const {
    const LaneRecords::Row& own = records_.rows[index];
    const LaneRecords::Row& begin = own.begin == no_record ? own : records_.rows[own.begin];
    Labels labels;
    for (const auto& [label, place] : event_of(index).labels) {
      // Only a span that never ended stays in the row of its begin.
      const bool is_missing = label->at_end && own.begin == no_record;
      labels.emplace_back(label->name,
                          is_missing ? ""
                                     : text_of_label(label->pieces.at(0).kind,
                                                     (label->at_end ? own : begin).labels[place]));
    }
    return labels;
  }

  [[nodiscard]] std::uint64_t hash_of(std::uint32_t index) const {
    const LaneRecords::Row& record = records_.rows[index];
    const Event& event = event_of(index);
    if (record.is_overflow && !event.labels.empty()) return overflow_hash;
    std::uint64_t hash = record.begin == no_record ? 1 : hashes_[record.begin];
    for (const auto& [label, place] : event.labels) {
      if (label->at_end != (record.begin != no_record)) continue;
      hash = mix_in(mix_in(hash, record.labels[place].number),
                    std::hash<std::string_view>{}(record.labels[place].text));
    }
    return hash;
  }

  // A method that the filter will drop must not take the place of one that it keeps.
  [[nodiscard]] bool is_filtered_out(std::uint32_t index) const {
    const std::vector<std::string>& filters = reading_.selection.filters;
    return !filters.empty() && event_of(index).rule->kind() == EventKind::method &&
           event_of(index).labels.size() == 1 && hashes_[index] != overflow_hash &&
           !any_glob_matches(filters, labels_of(index)[0].second);
  }

  // A record gets its row when it first has something to count.
  Row& row_for(std::uint32_t index) {
    if (places_[index] != nullptr) return *places_[index];
    if (is_filtered_out(index)) return *(places_[index] = &dropped_);
    const EventRule& rule = *event_of(index).rule;
    std::unordered_set<std::uint64_t>& admitted = admitted_[rule.name];
    std::uint64_t hash = hashes_[index];
    const std::uint32_t most = rule.kind() == EventKind::method && reading_.limits.max_methods != 0
                                   ? reading_.limits.max_methods
                                   : reading_.limits.max_rows;
    if (hash != overflow_hash && admitted.size() < most) admitted.insert(hash);
    if (!admitted.contains(hash)) hash = overflow_hash;
    Row*& row = by_hash_[&rule][hash];
    if (row == nullptr) {
      row = &rows_.emplace_back(blank_row(rule));
      row->labels = hash == overflow_hash ? Labels{{"overflow", "true"}} : labels_of(index);
      row_bytes_ += rule.name.size();
      for (const auto& [name, value] : row->labels) row_bytes_ += name.size() + value.size();
      for (const SumRule& sum : rule.sums) row_bytes_ += sum.name.size();
      if (row_bytes_ > max_row_bytes)
        throw Error{"its rows have more than {} MiB of text, the limit", max_row_bytes >> 20U};
    }
    return *(places_[index] = row);
  }

  // Of the spans with no end, at most `most_open` can still have been under way at the process's
  // exit. The rest are lost. A lane keeps no start times, so the watch bounds their lengths.
  OpenAtExit add_unended(std::uint64_t begun, std::uint64_t ended, std::uint64_t most_open) {
    const std::uint64_t unended = reading_.is_last ? begun - std::min(begun, ended) : 0;
    OpenAtExit open;
    if (reading_.exited_after && unended != 0 && most_open != 0)
      open = {std::min(unended, most_open),
              static_cast<std::uint64_t>(reading_.exited_after->count())};
    report_.lost.unpaired += unended - open.count;
    return open;
  }

  void add_row(std::uint32_t index) {
    const LaneRecords::Row& record = records_.rows[index];
    const hookline_lane_totals& totals = record.totals;
    const Event& event = event_of(index);
    if (event.rule == nullptr) return;
    hashes_[index] = hash_of(index);
    const bool awaits_labels = event.has_end_labels && totals.ended == 0;
    // A span that began before the baseline has its duration here, and so it counts too.
    const std::uint64_t count =
        std::max(totals.count - std::min(totals.count, totals.moved), totals.ended);
    if (count == 0 || (awaits_labels && !reading_.is_last)) return;
    Row more{.name = event.rule->name, .count = count, .trapped = 0};
    auto sum = record.sums.begin();
    for (const FieldSchema& field : records_.hooks[record.hook].fields) {
      if (field.type != HOOKLINE_TYPE_AMOUNT) continue;
      const auto amount = static_cast<std::int64_t>(*sum++);
      if (std::ranges::count(event.rule->sums, field.name, &SumRule::name) != 0)
        more.sums[field.name] = amount;
    }
    if (event.rule->is_span()) {
      more.durations = Durations{totals.total_ns, 0, {}};
      const bool may_be_open = is_never_abandoned(*event.rule) && !is_pause(more.kind());
      more.durations->open_at_exit =
          add_unended(more.count, totals.ended, may_be_open ? UINT64_MAX : 0);
    }
    row_for(index).add(more);
  }

  void add_paths() {
    const std::vector<PathTime> times = time_paths(records_.paths);
    std::vector<std::uint32_t> in_tree(times.size(), CallPath::no_caller);
    // A call is open only inside an open caller, and each of those has at most one open callee.
    std::vector<std::uint64_t> free_callers(times.size());
    for (size_t index = 0; index < times.size(); ++index) {
      const LaneRecords::Path& path = records_.paths[index];
      const EventRule* rule = event_of(path.row).rule;
      if (rule == nullptr || !rule->is_span()) continue;
      if (reading_.selection.call_paths) {
        const std::uint32_t caller = path.is_cut                ? cut_root()
                                     : path.caller == no_record ? CallPath::no_caller
                                                                : in_tree[path.caller];
        in_tree[index] = static_cast<std::uint32_t>(report_.calls.paths.size());
        report_.calls.paths.push_back(
            {caller, method_number(path.row), path.totals.calls, times[index].self_ns});
      }
      if (path.totals.calls == 0) continue;
      std::uint64_t outermost = path.is_cut ? 0 : UINT64_MAX;
      std::uint64_t& callers = path.caller == no_record ? outermost : free_callers[path.caller];
      const std::uint64_t dropped = std::min(path.totals.dropped, path.totals.calls);
      const OpenAtExit open = add_unended(path.totals.calls - dropped, path.totals.ended, callers);
      report_.lost.unpaired += dropped;
      callers -= open.count;
      free_callers[index] = open.count;
      Row& row = row_for(path.row);
      row.durations->open_at_exit.add(open);
      row.count += path.totals.calls;
      row.self_ns = row.self_ns.value_or(0) + times[index].self_ns;
      row.durations->sampled =
          row.durations->sampled.value_or(0) + std::min(path.totals.timed, path.totals.calls);
      if (!path.is_recursive)
        row.durations->total_ns += times[index].total_ns + path.totals.outside_ns;
    }
  }

  std::uint32_t name_in_tree(std::string name) {
    report_.calls.methods.push_back(std::move(name));
    return static_cast<std::uint32_t>(report_.calls.methods.size() - 1);
  }

  std::uint32_t method_number(std::uint32_t row) {
    const auto [entry, is_new] = method_numbers_.try_emplace(hashes_[row]);
    const std::vector<LaneLabel>& labels = records_.rows[row].labels;
    if (is_new)
      entry->second =
          name_in_tree(labels.empty() ? "[overflow]" : text_of_label(Piece::Kind::text, labels[0]));
    return entry->second;
  }

  std::uint32_t cut_root() {
    if (cut_root_ == CallPath::no_caller) {
      cut_root_ = static_cast<std::uint32_t>(report_.calls.paths.size());
      report_.calls.paths.push_back({CallPath::no_caller, name_in_tree(CallTree::cut)});
    }
    return cut_root_;
  }

  void add_durations() {
    for (const LaneRecords::Bucket& bucket : records_.buckets) {
      Row* row = places_[bucket.row];
      if (row == nullptr || !row->durations) continue;
      row->durations->histogram[bucket.nanoseconds] += bucket.count;
      // The lane's maximum may be from before the baseline, and then lies beyond every bucket.
      const std::uint64_t longest = records_.rows[bucket.row].max_ns;
      const bool is_beyond =
          longest > bucket.nanoseconds && longest - bucket.nanoseconds > bucket.nanoseconds / 32;
      row->durations->max_ns =
          std::max(row->durations->max_ns, is_beyond ? bucket.nanoseconds : longest);
    }
  }

  const LaneRecords& records_;
  const LaneReading& reading_;
  AdmittedRows& admitted_;
  std::vector<Event> events_;          // by hook
  std::vector<std::uint64_t> hashes_;  // these two are by the lane's row
  std::vector<Row*> places_;
  std::deque<Row> rows_;
  size_t row_bytes_ = 0;
  Row dropped_{.name = "", .durations = Durations{}};
  std::map<const EventRule*, std::unordered_map<std::uint64_t, Row*>> by_hash_;
  std::unordered_map<std::uint64_t, std::uint32_t> method_numbers_;
  std::uint32_t cut_root_ = CallPath::no_caller;
  ProcessReport report_;
};

}  // namespace

std::string text_of_label(Piece::Kind kind, const LaneLabel& label) {
  if (const std::optional<std::string> number = spell_number(kind, label.number)) return *number;
  return valid_utf8(label.text).append(label.number > HOOKLINE_LANE_MAX_TEXT ? cut_text_mark : "");
}

const EventRule* watched_rule_for(const HookSchema& hook,
                                  const std::map<EventId, const EventRule*>& watched) {
  const EventRule whole = rule_for(hook);
  const auto has_all = [](const auto& all, const auto& some) {
    return std::ranges::all_of(
        some, [&all](const auto& item) { return std::ranges::count(all, item) != 0; });
  };
  const EventRule* fullest = nullptr;
  for (const auto& [id, event] : watched) {
    if (event->may_take_lane() && !event->is_gauge() && event->probes == whole.probes &&
        has_all(whole.labels, event->labels) && has_all(whole.sums, event->sums) &&
        (fullest == nullptr || event->value_count() > fullest->value_count()))
      fullest = event;
  }
  return fullest;
}

bool has_run_out_of_room(const LaneRecords& records, const LaneReading& reading) {
  const auto is_overflow = [&](const LaneRecords::Row& row) {
    if (!row.is_overflow) return false;
    const EventRule* rule = reading.rule_for(records.hooks[row.hook]);
    return rule != nullptr && !rule->labels.empty();
  };
  return records.unbucketed != 0 ||
         std::ranges::any_of(records.rows,
                             [&](const LaneRecords::Row& row) {
                               return row.totals.count != 0 && is_overflow(row);
                             }) ||
         std::ranges::any_of(records.paths, [&](const LaneRecords::Path& path) {
           return path.totals.calls != 0 && is_overflow(records.rows[path.row]);
         });
}

ProcessReport rows_of_lane(const LaneRecords& records, const LaneReading& reading,
                           AdmittedRows& admitted) {
  return RowMaker{records, reading, admitted}.make();
}

}  // namespace hookline
