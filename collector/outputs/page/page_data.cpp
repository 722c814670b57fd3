#include "outputs/page/page_data.h"

#include <map>
#include <utility>

#include "base/text.h"
#include "model/blind_spots.h"
#include "model/call_tree.h"
#include "model/figures.h"
#include "model/gauges.h"
#include "model/shared_notice.h"
#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "outputs/page/cause_data.h"
#include "outputs/page/highlights.h"
#include "outputs/page/wording.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

PageJson histogram_data(const std::optional<Row>& row) {
  PageJson buckets = PageJson::array();
  if (!row || !row->durations) return buckets;
  for (const auto& [middle, count] : row->durations->histogram) {
    if (count != 0)
      buckets.push_back(PageJson::array({std::min(middle, row->durations->max_ns), count}));
  }
  return buckets;
}

PageJson figures_data(const std::optional<RowFigures>& figures) {
  if (!figures) return nullptr;
  PageJson sums = PageJson::array();
  for (const auto& [field, sum] : figures->sums)
    sums.push_back(PageJson::array({printable(field), sum}));
  return {{"count", figures->has_count ? PageJson(figures->count) : PageJson{}},
          {"rate", or_null(figures->rate)},
          {"share", or_null(figures->share)},
          {"total", ns_or_null(figures->seconds)},
          {"self", ns_or_null(figures->self_seconds)},
          {"p50", ns_or_null(figures->p50_seconds)},
          {"p99", ns_or_null(figures->p99_seconds)},
          {"max", ns_or_null(figures->max_seconds)},
          {"sums", std::move(sums)},
          {"estimated", figures->is_estimate},
          {"partlyObserved", figures->observed_fraction.has_value()}};
}

PageJson pauses_data(const ProcessReport& process) {
  const std::optional<Row> total = sum_of_pauses(process.rows);
  if (!total && !process.polled_stopped_ns) return nullptr;
  PageJson data =
      figures_data(total ? figures_of(*total, process.seconds) : RowFigures{.has_count = false});
  if (!total) data["total"] = or_null(process.polled_stopped_ns);
  data["share"] = or_null(paused_share(process));
  data["isLowerBound"] = !is_stopped_time_whole(process);
  data["histogram"] = histogram_data(total);
  return data;
}

// Each figure is a number to sort by, and a text, since a script's numbers have only 53 bits.
PageJson levels_data(const std::optional<Gauge>& gauge) {
  PageJson data;
  if (!gauge) return data;
  for (const auto& [name, figure] : gauge_figures)
    data[name] = {{"value", *gauge.*figure},
                  {"text", bound_mark(*gauge) + format_level(gauge->name, *gauge.*figure)}};
  return data;
}

PageJson with_gauge_name(PageJson data, const Gauge& gauge) {
  data["name"] = printable(gauge.name);
  data["labels"] = labels_text(gauge.name, gauge.labels);
  return data;
}

PageJson gauge_data(const Gauge& gauge) { return with_gauge_name(levels_data(gauge), gauge); }

PageJson compared_gauge_data(const ComparedGauge& gauge) {
  return with_gauge_name({{"before", levels_data(gauge.before)},
                          {"after", levels_data(gauge.after)},
                          {"isPartial", gauge.is_partial}},
                         gauge.latest());
}

PageJson rows_data(const ProcessReport& process, TextTable& texts) {
  const std::vector<Row>& rows = process.rows;
  std::vector<RowFigures> figures;
  figures.reserve(rows.size());
  for (const Row& row : rows) figures.push_back(figures_of(row, process.seconds));
  const auto times = [&figures](std::optional<double> RowFigures::*member) {
    return column(figures, [member](const RowFigures& row) { return ns_or_null(row.*member); });
  };
  const auto numbered = [&](auto text_of) {
    return column(rows, [&](const Row& row) { return texts.number(std::invoke(text_of, row)); });
  };
  const auto labels = [](const Row& row) {
    return row.kind() == EventKind::method ? method_name(row) : labels_text(row.name, row.labels);
  };
  return {
      {"name", numbered(&Row::name)},
      {"labelSteps", steps_column(rows, [&](const Row& row) { return texts.number(labels(row)); })},
      {"path", numbered(&Row::path)},
      {"remarks", numbered(remarks_on)},
      {"count", column(rows, &Row::count)},
      {"total", times(&RowFigures::seconds)},
      {"self", times(&RowFigures::self_seconds)},
      {"p50", times(&RowFigures::p50_seconds)},
      {"p99", times(&RowFigures::p99_seconds)},
      {"max", times(&RowFigures::max_seconds)},
      {"estimated", column(rows, &Row::is_estimate)},
      {"partlyObserved",
       column(rows, [](const Row& row) { return row.observed_fraction.has_value(); })}};
}

PageJson timeline_data(const std::optional<Timeline>& timeline) {
  if (!timeline) return nullptr;
  const auto& [slice_ns, slices, pauses, gaps] = *timeline;
  return {
      {"slice", std::max<std::uint64_t>(slice_ns, 1)},
      {"slices",
       {{"sinceLast", steps_column(slices, &TimeSlice::at_ns)},
        {"pauses", column(slices, &TimeSlice::pauses)},
        {"paused", column(slices, &TimeSlice::paused_ns)},
        {"classLoads", column(slices, &TimeSlice::class_loads)}}},
      {"pauses",
       {{"sinceLast", steps_column(pauses, &Pause::at_ns)},
        {"took", column(pauses, &Pause::duration_ns)},
        {"isVmPause", column(pauses, &Pause::is_vm_pause)}}},
      {"gaps", column(gaps, [](const StreamGap& gap) {
         return PageJson{{"from", gap.from_ns}, {"until", gap.until_ns}, {"events", gap.events}};
       })}};
}

PageJson losses_data(const Losses& lost, const char* ring_full, std::uint64_t cut_calls) {
  PageJson losses = PageJson::array();
  const auto add = [&losses](const char* reason, std::uint64_t count, const char* meaning) {
    if (count != 0) losses.push_back({{"reason", reason}, {"count", count}, {"meaning", meaning}});
  };
  add("ring_full", lost.ring_full, ring_full);
  add("map_full", lost.map_full,
      "Not counted: the lane or the kernel's table had no room. For the latter, raise --max-rows.");
  add("unreadable_string", lost.unreadable_string, "Not counted: an argument could not be read.");
  add("unpaired", lost.unpaired,
      "Spans that lack their begin or their end, and so a duration. A call that is still open "
      "when the watch ends is one.");
  add("unwatched", lost.unwatched.value_or(0),
      "Not counted: the runtime's own counter shows them, but no probe saw them.");
  add("truncated_calls", cut_calls,
      "Counted, under the caller [truncated]: the stack was too deep, or there were too many "
      "paths.");
  return losses;
}

PageJson notices_data(const std::vector<Notice>& notices) {
  return column(share_notices(notices), [](const SharedNotice& notice) {
    return PageJson{{"pids", notice.pids},
                    {"code", printable(notice.code.name())},
                    {"text", printable(notice.text)}};
  });
}

// What the table of losses says while it has no row.
std::string describe_wholeness(const Wholeness& wholeness) {
  std::string text = wholeness.verdict();
  for (const std::string& sentence : wholeness.explanations()) text += ' ' + sentence;
  return wholeness.has(Wholeness::Flaw::unwatched) ? text + " The notices say what went unwatched."
                                                   : text;
}

PageJson process_data(const Snapshot& snapshot, const ProcessReport& process, TextTable& texts) {
  const std::optional<Row> loads = event_total(process.rows, "class_load");
  PageJson data{{"name", process_name(snapshot, process)},
                {"pid", process.pid},
                {"command", printable(process.command)},
                {"runtime", printable(process.runtime)},
                {"container", text_or_null(process.container_id)},
                {"version", text_or_null(process.runtime_version)},
                {"service", text_or_null(process.service)},
                {"watched", ns_or_null(process.seconds)},
                {"classLoads", loads ? PageJson(loads->count) : PageJson{}}};
  data["pauses"] = pauses_data(process);
  data["losses"] = losses_data(
      process.lost, "In the counts, but missing from the timeline: the ring buffer was full.",
      count_cut_calls(process.calls));
  data["rows"] = rows_data(process, texts);
  data["gauges"] = column(process.gauges, gauge_data);
  data["rowStacks"] = row_stacks_data(process.rows, texts);
  if (const std::optional<CpuPeriods> periods = process.cpu_periods)
    data["cpuPeriods"] = {{"all", periods->all}, {"throttled", periods->throttled}};
  data["slow"] = slow_pauses_data(process.slow_pauses, texts);
  data["memory"] = memory_data(process);
  data["timeline"] = timeline_data(process.timeline);
  return data;
}

PageJson compared_data(const ComparedEvent& event, const ComparedRow& row) {
  return {{"name", printable(event.name)},
          {"labels", labels_text(event.name, row.labels)},
          {"before", figures_data(row.before)},
          {"after", figures_data(row.after)}};
}

PageJson group_data(const std::optional<ProcessGroup>& group) {
  if (!group) return nullptr;
  const std::optional<Row> pauses = sum_of_pauses(group->rows);
  return {{"count", group->pids.size()},
          {"watched", ns_or_null(group->seconds)},
          {"pauses", pauses ? pauses->count : 0},
          {"isPolled", group->polled_stopped_ns.has_value()},
          {"histogram", histogram_data(pauses)}};
}

PageJson compared_process_data(const ComparedProcess& process) {
  PageJson events = PageJson::array();
  PageJson rows = PageJson::array();
  if (process.has_more_than_gc_pauses())
    events.push_back(compared_data({stopped_time}, process.stopped));
  for (const ComparedEvent& event : process.events) {
    events.push_back(compared_data(event, event.total));
    for (const ComparedRow& row : event.rows) rows.push_back(compared_data(event, row));
  }
  return {{"name", process_name(process)},
          {"before", group_data(process.before)},
          {"after", group_data(process.after)},
          {"events", std::move(events)},
          {"rows", std::move(rows)},
          {"gauges", column(process.gauges, compared_gauge_data)}};
}

}  // namespace

std::string page_data(const Snapshot& snapshot) {
  TextTable texts;
  PageJson data{
      {"watched", ns_or_null(snapshot.seconds)},
      {"startedUnixMs", or_null(snapshot.started_unix_ms)},
      {"losses", losses_data(snapshot.lost_by_nobody, "Not counted: the ring buffer was full.", 0)},
      {"wholeness", describe_wholeness(Wholeness{snapshot})},
      {"notices", notices_data(snapshot.notices)},
      {"verdicts", verdict_words_data()},
      {"slowPause", slow_pause_ns},
      {"maxSlowListed", SlowPauses::max_listed},
      {"texts", nullptr}};
  const std::vector<StackSet> stack_sets = find_stack_sets(snapshot);
  std::map<int, Wholeness> told;  // by the notices of each PID, and by those of none under 0
  for (const BlindSpot& spot : find_blind_spots(snapshot)) {
    if (!leaves_a_gap(spot.reach)) continue;
    if (spot.pids.empty()) told[0].add(Wholeness::Flaw::unwatched);
    for (const int pid : spot.pids) told[pid].add(Wholeness::Flaw::unwatched);
  }
  data["processes"] = column(snapshot.processes, [&](const ProcessReport& process) {
    PageJson own = process_data(snapshot, process, texts);
    const auto place = static_cast<size_t>(&process - snapshot.processes.data());
    own["trees"] = stack_trees_data(snapshot, stack_sets, place, texts);
    own["trees"]["methods"] = tree_data(merge_equal_paths(process.calls), texts);
    Wholeness wholeness = told[0];
    wholeness.add(told[process.pid]);
    wholeness.add(process);
    own["wholeness"] = describe_wholeness(wholeness);
    return own;
  });
  data["texts"] = texts.take();
  return data.dump();
}

std::string page_data(const Comparison& comparison) {
  PageJson data{{"warnings", notices_data(comparison.warnings)},
                {"noticesBefore", notices_data(comparison.before.notices)},
                {"noticesAfter", notices_data(comparison.after.notices)}};
  data["processes"] = column(comparison.processes, compared_process_data);
  return data.dump();
}

}  // namespace hookline
