#include "outputs/json/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>

#include "base/text.h"
#include "model/call_tree.h"
#include "model/gauges.h"
#include "model/shared_notice.h"
#include "model/stopped_time.h"
#include "outputs/findings/findings.h"

namespace hookline {
namespace {

using Json = nlohmann::ordered_json;

// ASCII only, so that the file is as safe on a terminal as the table is.
std::string dump(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

template <typename Value>
void set_if_known(Json& json, const char* name, const std::optional<Value>& value) {
  if (value) json[name] = *value;
}

void set_seconds(Json& json, const char* name, std::optional<std::uint64_t> nanoseconds) {
  if (nanoseconds) json[name] = in_seconds(*nanoseconds);
}

Json json_of(const Losses& lost) {
  Json json;
  for (const LossReason& reason : loss_reasons)
    set_if_known(json, reason.name, reason.count_in(lost));
  return json;
}

// A target's text passes valid_utf8, as for the table, so that a saved report gives the same table.
Json json_of(const Labels& labels) {
  Json json = Json::object();
  for (const auto& [name, value] : labels) json[valid_utf8(name)] = valid_utf8(value);
  return json;
}

Json json_of(const Frames& frames) {
  Json json = Json::array();
  for (const std::string& frame : frames) json.push_back(valid_utf8(frame));
  return json;
}

void set_stacks(Json& json, const char* name, const std::vector<CountedStack>& stacks) {
  for (const CountedStack& stack : stacks) {
    Json item{{"count", stack.count}};
    set_seconds(item, "seconds", stack.total_ns);
    item["frames"] = json_of(stack.frames);
    json[name].push_back(std::move(item));
  }
}

Json json_of(const SlowPause& pause) {
  Json json{{"event", name_of(pause.event)},
            {"at_seconds", in_seconds(pause.at_ns)},
            {"seconds", in_seconds(pause.duration_ns)}};
  if (!pause.cause.empty()) json["cause"] = valid_utf8(pause.cause);
  json["verdict"] = words_of(pause.verdict).name;
  set_seconds(json, "to_safepoint_seconds", pause.to_safepoint_ns);
  set_seconds(json, "cpu_seconds", pause.cpu_ns);
  set_seconds(json, "run_queue_seconds", pause.run_queue_ns);
  set_if_known(json, "major_faults", pause.major_faults);
  set_if_known(json, "throttled", pause.throttled);
  if (!pause.stack.empty()) json["stack"] = json_of(pause.stack);
  return json;
}

Json json_of_verdicts(const SlowPauses& pauses) {
  Json json = Json::object();
  for (const auto& [verdict, name, meaning] : pause_verdicts) {
    if (const VerdictTotal& total = pauses.total_of(verdict); total.count != 0)
      json[std::string{name}] = {{"count", total.count}, {"seconds", in_seconds(total.total_ns)}};
  }
  return json;
}

Json json_of(const MemoryUse& memory) {
  Json json;
  set_if_known(json, "resident_bytes", memory.resident_bytes);
  set_if_known(json, "cgroup_limit_bytes", memory.cgroup_limit_bytes);
  for (const auto& [name, history] : {std::pair{"heap_after_gc", &memory.heap_after_gc},
                                      std::pair{"resident", &memory.resident}}) {
    for (const LevelSlice& slice : history->slices)
      json[name].push_back({slice.at_ns, slice.low, slice.high});
  }
  return json;
}

Json json_of(const Row& row) {
  Json json{{"name", valid_utf8(row.name)}, {"labels", json_of(row.labels)}, {"count", row.count}};
  if (row.durations) json["seconds"] = row.durations->total_seconds();
  if (row.self_ns) json["self_seconds"] = in_seconds(*row.self_ns);
  if (row.durations && row.durations->samples() != 0) {
    set_if_known(json, "p50_seconds", row.durations->percentile(50));
    set_if_known(json, "p99_seconds", row.durations->percentile(99));
    json["max_seconds"] = row.durations->max_seconds();
  }
  // These two paths tell it by themselves.
  if (row.only_in_total() != 0 && !row.is_polled() && row.source != RowSource::events)
    json["total_only"] = true;
  set_if_known(json, "timed_fraction", row.timed_fraction());
  if (row.durations && row.durations->open_at_exit.count != 0) {
    const OpenAtExit& open = row.durations->open_at_exit;
    json["open_at_exit"] = {{"count", open.count}, {"max_seconds", in_seconds(open.max_ns)}};
  }
  set_if_known(json, "observed_fraction", row.observed_fraction);
  if (!row.sums.empty()) json["sums"] = row.sums;
  if (row.source != RowSource::unknown) json["path"] = row.path();
  // The path "lane" implies a 0.
  if (row.trapped != 0U || row.source == RowSource::unknown)
    set_if_known(json, "trapped", row.trapped);
  if (row.durations) set_if_known(json, "sampled", row.durations->sampled);
  set_stacks(json, "stacks", row.stacks);
  set_stacks(json, "holders", row.holders);
  return json;
}

Json identity_of(const Gauge& gauge) {
  return {{"name", valid_utf8(gauge.name)}, {"labels", json_of(gauge.labels)}};
}

Json with_levels(Json json, const Gauge& gauge) {
  for (const auto& [name, figure] : gauge_figures) json[name] = gauge.*figure;
  if (gauge.is_upper_bound) json["upper_bound"] = true;
  return json;
}

// Lists are written an item to a line, so that 50,000 rows never stand in memory as one tree.
template <typename Item, typename Writer>
void append_list(std::string& text, std::string_view key, const std::vector<Item>& items,
                 size_t indent, Writer write) {
  text.append(",\"").append(key).append("\":[");
  for (const Item& item : items) {
    text.append(&item == items.data() ? "\n" : ",\n").append(indent, ' ');
    write(item);
  }
  text += ']';
}

void open_object(std::string& text, const Json& members) {
  text += dump(members);
  text.pop_back();
}

// A list of short lists of numbers, all on one line. `numbers` gives one's text, or none.
template <typename Items, typename Speller>
void append_tuples(std::string& text, std::string_view key, const Items& items, Speller numbers) {
  text.append(",\"").append(key).append("\":[");
  for (const auto& item : items) {
    if (const std::string spelled = numbers(item); !spelled.empty())
      text.append(text.back() == '[' ? "[" : ",[").append(spelled) += ']';
  }
  text += ']';
}

void append_row(std::string& text, const Row& row) {
  open_object(text, json_of(row));
  if (row.durations && !row.durations->stated && row.durations->samples() != 0) {
    append_tuples(text, "histogram_ns", row.durations->histogram, [](const auto& bucket) {
      return bucket.second == 0 ? "" : fmt::format("{},{}", bucket.first, bucket.second);
    });
  }
  text += '}';
}

void append_timeline(std::string& text, const Timeline& timeline) {
  text += ",\n   \"timeline\":";
  open_object(text, {{"slice_ns", timeline.slice_ns}});
  append_tuples(text, "slices", timeline.slices, [](const TimeSlice& slice) {
    return fmt::format("{},{},{},{}", slice.at_ns, slice.pauses, slice.paused_ns,
                       slice.class_loads);
  });
  const auto append_pauses = [&](std::string_view key, bool are_vm_pauses) {
    append_tuples(text, key, timeline.pauses, [are_vm_pauses](const Pause& pause) {
      return pause.is_vm_pause == are_vm_pauses
                 ? fmt::format("{},{}", pause.at_ns, pause.duration_ns)
                 : "";
    });
  };
  append_pauses("pauses", false);
  if (std::ranges::any_of(timeline.pauses, &Pause::is_vm_pause)) append_pauses("vm_pauses", true);
  append_tuples(text, "gaps", timeline.gaps, [](const StreamGap& gap) {
    return fmt::format("{},{},{}", gap.from_ns, gap.until_ns, gap.events);
  });
  text += '}';
}

void append_calls(std::string& text, CallTree tree) {
  for (std::string& method : tree.methods) method = valid_utf8(method);
  tree = merge_equal_paths(tree);
  text += ",\n   \"calls\":";
  open_object(text, {{"methods", tree.methods}});
  append_tuples(text, "paths", tree.paths, [](const CallPath& path) {
    return fmt::format("{},{},{},{}",
                       path.caller == CallPath::no_caller ? "null" : std::to_string(path.caller),
                       path.method, path.calls, path.self_ns);
  });
  text += '}';
}

void append_process(std::string& text, const ProcessReport& process) {
  Json members{{"pid", process.pid},
               {"command", valid_utf8(process.command)},
               {"runtime", valid_utf8(process.runtime)},
               {"container_id", nullptr},
               {"duration_seconds", process.seconds}};
  set_if_known(members, "container_id", process.container_id);
  if (process.runtime_version) members["runtime_version"] = valid_utf8(*process.runtime_version);
  if (process.service) members["service"] = valid_utf8(*process.service);
  if (const auto periods = process.cpu_periods)
    members["cpu_limit"] = {{"periods", periods->all}, {"throttled_periods", periods->throttled}};
  if (process.memory.was_killed) members["killed_for_memory"] = true;
  if (process.since_seconds > 0) members["since_seconds"] = process.since_seconds;
  set_if_known(members, "gc_pause_fraction", process.gc_pause_fraction());
  set_if_known(members, "stopped_fraction", stopped_fraction(process));
  if (const auto polled_ns = polled_stopped_ns(process))
    members["polled_stopped_seconds"] = in_seconds(*polled_ns);
  // Without it, a reader takes a JVM that has no vm_pause to be of an earlier hookline.
  if (unwatched_pause(process.has_vm_pauses, process.rows) == EventKind::vm_pause)
    members["whole_pauses"] = true;
  // An `unwatched` of 0 is no loss, but it says that the counts were checked.
  if (process.lost != Losses{} || process.lost.unwatched) members["lost"] = json_of(process.lost);
  if (process.lost.cut_pauses != 0) members["cut_pauses"] = process.lost.cut_pauses;
  for (const auto& [key, cut] : {std::pair{"cut_stopped", process.lost.cut_stopped},
                                 std::pair{"cut_gc_pause", process.lost.cut_gc_pause}}) {
    if (cut != CutTime{})
      members[key] = {{"seconds", in_seconds(cut.total_ns)},
                      {"max_seconds", in_seconds(cut.max_ns)}};
  }
  if (const auto cut = count_cut_calls(process.calls); cut != 0) members["truncated_calls"] = cut;
  open_object(text, members);
  append_list(text, "events", process.rows, 4, [&text](const Row& row) { append_row(text, row); });
  if (!process.gauges.empty()) {
    append_list(text, "gauges", process.gauges, 4, [&text](const Gauge& gauge) {
      text += dump(with_levels(identity_of(gauge), gauge));
    });
  }
  if (process.slow_pauses.are_judged) {
    append_list(text, "slow_pauses", process.slow_pauses.longest, 4,
                [&text](const SlowPause& pause) { text += dump(json_of(pause)); });
    text += ",\n   \"verdicts\":" + dump(json_of_verdicts(process.slow_pauses));
  }
  if (const Json memory = json_of(process.memory); !memory.empty())
    text += ",\n   \"memory\":" + dump(memory);
  if (process.timeline) append_timeline(text, *process.timeline);
  if (!process.calls.paths.empty()) append_calls(text, process.calls);
  text += '}';
}

void append_notices(std::string& text, std::string_view key, const std::vector<Notice>& notices) {
  append_list(text, key, share_notices(notices), 2, [&text](const SharedNotice& notice) {
    Json json{{"pid", notice.pids.empty() ? Json{} : Json(notice.pids.front())}};
    if (notice.pids.size() > 1) json["pids"] = notice.pids;
    json["code"] = notice.code.name();
    json["text"] = valid_utf8(notice.text);
    text += dump(json);
  });
}

constexpr std::array<std::pair<const char*, std::optional<double> RowFigures::*>, 7> figure_members{
    {
        {"rate", &RowFigures::rate},
        {"share", &RowFigures::share},
        {"seconds", &RowFigures::seconds},
        {"self_seconds", &RowFigures::self_seconds},
        {"p50_seconds", &RowFigures::p50_seconds},
        {"p99_seconds", &RowFigures::p99_seconds},
        {"max_seconds", &RowFigures::max_seconds},
    }};

Json json_of(const std::optional<RowFigures>& figures) {
  if (!figures) return nullptr;
  Json json = Json::object();
  if (figures->has_count) json["count"] = figures->count;
  for (const auto& [name, member] : figure_members) set_if_known(json, name, *figures.*member);
  if (!figures->sums.empty()) json["sums"] = figures->sums;
  if (figures->is_estimate) json["estimated"] = true;
  set_if_known(json, "observed_fraction", figures->observed_fraction);
  return json;
}

// An infinite change is written as null.
Json json_of_change(const RowFigures& before, const RowFigures& after) {
  Json json = Json::object();
  if (before.has_count && after.has_count)
    json["count"] =
        relative_change(static_cast<double>(before.count), static_cast<double>(after.count));
  for (const auto& [name, member] : figure_members) {
    const std::optional<double> from = before.*member;
    const std::optional<double> to = after.*member;
    if (from && to) json[name] = relative_change(*from, *to);
  }
  return json;
}

Json with_sides(Json json, const ComparedRow& row) {
  json["before"] = json_of(row.before);
  json["after"] = json_of(row.after);
  if (row.before && row.after) json["change"] = json_of_change(*row.before, *row.after);
  return json;
}

Json json_of(const ComparedGauge& gauge) {
  const auto& [before, after, is_partial] = gauge;
  Json json = identity_of(gauge.latest());
  json["before"] = before ? with_levels({}, *before) : Json{};
  json["after"] = after ? with_levels({}, *after) : Json{};
  if (before && after) {
    for (const auto& [name, figure] : gauge_figures) {
      json["change"][name] = relative_change(static_cast<double>(*before.*figure),
                                             static_cast<double>(*after.*figure));
    }
  }
  if (is_partial) json["partial"] = true;
  return json;
}

Json json_of(const std::optional<ProcessGroup>& group) {
  if (!group) return nullptr;
  Json json{{"command", group->command},
            {"pids", group->pids},
            {"duration_seconds", group->seconds},
            {"lost", json_of(group->lost)}};
  set_if_known(json, "service", group->service);
  return json;
}

void append_compared(std::string& text, const ComparedProcess& process) {
  open_object(text, {{"command", process.latest().command},
                     {"runtime", process.latest().runtime},
                     {"before", json_of(process.before)},
                     {"after", json_of(process.after)}});
  if (process.stopped.before || process.stopped.after)
    text += ",\"stopped\":" + dump(with_sides(Json::object(), process.stopped));
  append_list(text, "events", process.events, 4, [&text](const ComparedEvent& event) {
    open_object(text, with_sides({{"name", event.name}}, event.total));
    append_list(text, "rows", event.rows, 6, [&text](const ComparedRow& row) {
      text += dump(with_sides({{"labels", json_of(row.labels)}}, row));
    });
    text += '}';
  });
  if (!process.gauges.empty()) {
    append_list(text, "gauges", process.gauges, 4,
                [&text](const ComparedGauge& gauge) { text += dump(json_of(gauge)); });
  }
  text += '}';
}

void append_side(std::string& text, std::string_view key, const ComparedReport& report) {
  Json members{{"file", report.name}, {"duration_seconds", report.seconds}};
  set_if_known(members, "started_unix_ms", report.started_unix_ms);
  members["lost"] = json_of(report.lost);
  text.append(",\n\"").append(key).append("\":");
  open_object(text, members);
  append_notices(text, "notices", report.notices);
  text += '}';
}

}  // namespace

std::string render_json(const Snapshot& snapshot) {
  Json members{{"version", report_version}, {"duration_seconds", snapshot.seconds}};
  set_if_known(members, "started_unix_ms", snapshot.started_unix_ms);
  if (!snapshot.backend.empty()) members["backend"] = snapshot.backend;
  if (snapshot.adds_up_workers) members["adds_up_workers"] = true;
  if (snapshot.is_single_process) members["single_process"] = true;
  for (const std::string& glob : snapshot.method_filters)
    members["method_filters"].push_back(valid_utf8(glob));
  members["lost"] = json_of(snapshot.lost());
  std::string text;
  open_object(text, members);
  append_list(text, "processes", snapshot.processes, 2,
              [&text](const ProcessReport& process) { append_process(text, process); });
  append_list(text, "findings", find_findings(snapshot), 2, [&](const Finding& finding) {
    text += dump({{"pid", snapshot.processes[finding.process].pid},
                  {"code", finding.code},
                  {"text", finding.text},
                  {"advice", finding.advice}});
  });
  append_notices(text, "notices", snapshot.notices);
  text += "}\n";
  return text;
}

std::string render_json(const Comparison& comparison) {
  std::string text;
  open_object(text, {{"version", report_version}, {"kind", "comparison"}});
  append_side(text, "before", comparison.before);
  append_side(text, "after", comparison.after);
  append_list(text, "processes", comparison.processes, 2,
              [&text](const ComparedProcess& process) { append_compared(text, process); });
  append_notices(text, "warnings", comparison.warnings);
  text += "}\n";
  return text;
}

}  // namespace hookline
