#include "outputs/checks/inquiry.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "model/shared_notice.h"
#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "outputs/checks/measuring_gauges.h"

namespace hookline {
namespace {

// Any language runtime has these, whether or not it lets them be watched.
constexpr std::array<std::string_view, 8> events_of_any_language{
    "gc", "gc_cause", "gc_pause", stopped_time, "class_load", "exception", "lock_wait", "method"};

bool is_language_runtime(const Watched& process) {
  constexpr auto stock = std::to_array<std::string_view>(
      {"hotspot", "cpython", "ruby", "php", "go", "node", "dotnet"});
  return std::ranges::count(stock, process.runtime) != 0 ||
         std::ranges::any_of(process.rows, is_standard_event, &Row::name) ||
         std::ranges::any_of(process.gauges, is_standard_gauge, &Gauge::name);
}

std::string locate_blind_spot(const BlindSpot& spot) {
  return spot.pids.empty() ? spot.why
                           : fmt::format("in {}, {}", describe_pids(spot.pids), spot.why);
}

// Whether every name that `wanted` matches is also matched by `filter`.
bool filter_covers(const std::string& filter, const std::string& wanted) {
  if (filter == wanted) return true;
  const bool has_only_stars =
      filter.find_first_of("?[") == std::string::npos && wanted.find('[') == std::string::npos;
  return (!is_glob(wanted) || has_only_stars) && glob_matches(filter, wanted);
}

}  // namespace

Inquiry::Inquiry(const FailCondition& condition, Evidence evidence)
    : condition_{condition}, evidence_{std::move(evidence)} {
  for (const Watched& process : evidence_.processes) {
    if (!process.runtime.empty())
      pids_with_runtime_.insert(process.pids.begin(), process.pids.end());
    if (process.polled_stopped_ns && !sum_of_pauses(process.rows))
      polled_pids_.insert(process.pids.begin(), process.pids.end());
    if (!concerns(process)) continue;
    pids_.insert(process.pids.begin(), process.pids.end());
    if (has_event(process) || condition_.measure == Asked::lost)
      runtimes_with_event_.insert(process.runtime);
    if (has_durations(process)) runtimes_with_durations_.insert(process.runtime);
  }
  for (const BlindSpot& spot : evidence_.blind_spots) weigh(spot);
  if (kind_of(condition_.event) == EventKind::method && !runtimes_with_event_.empty())
    weigh_methods();
}

bool Inquiry::concerns(const Watched& process) const {
  return condition_.runtime.empty() || condition_.runtime == process.runtime;
}

bool Inquiry::has_event(const Watched& process) const {
  if (condition_.is_of_gauge())
    return std::ranges::count(process.gauges, condition_.event, &Gauge::name) != 0;
  if (process.polled_stopped_ns && condition_.is_of_pauses()) return true;
  return std::ranges::any_of(process.rows,
                             [this](const Row& row) { return condition_.is_about(row.name); });
}

bool Inquiry::has_durations(const Watched& process) const {
  return std::ranges::any_of(process.rows, [this](const Row& row) {
    return row.durations && condition_.is_about(row.name);
  });
}

bool Inquiry::has_polled_stops(std::span<const int> pids) const {
  return !pids.empty() &&
         std::ranges::all_of(pids, [this](int pid) { return polled_pids_.contains(pid); });
}

void Inquiry::weigh(const BlindSpot& spot) {
  const bool is_of_losses = condition_.measure == Asked::lost;
  if (!is_of_losses && !spot.event.empty() && !condition_.is_about(spot.event)) return;
  const bool leaves_rows_whole = spot.reach == Reach::no_row || !leaves_a_gap(spot.reach);
  if (leaves_rows_whole && (is_of_losses || spot.event.empty())) return;
  // The process's cut_pauses says more: that exactly one pause is missing, and how long it was.
  if (spot.code == Code::still_paused && condition_.is_of_pauses()) return;
  // Polled stopped time does not depend on the events of pauses.
  if (condition_.event == stopped_time && !spot.event.empty() && has_polled_stops(spot.pids))
    return;
  if (spot.reach == Reach::own_times && !condition_.is_of_time() &&
      condition_.measure != Asked::share)
    return;
  const bool is_own_hook = runtimes_with_event_ == std::set<std::string_view>{own_hooks_runtime} &&
                           condition_.event.find('.') != std::string::npos;
  if (spot.reach == Reach::own_runtime && is_own_hook) return;

  const auto is_listed = [this](int pid) { return pids_.contains(pid); };
  const bool is_in_rows = spot.reach != Reach::other_processes && spot.reach != Reach::own_runtime;
  if (is_in_rows && spot.pids.empty()) spots_by_pid_.emplace(0, &spot);
  for (const int pid : spot.pids) {
    if (is_in_rows && is_listed(pid)) spots_by_pid_.emplace(pid, &spot);
  }
  const bool is_all_listed = !spot.pids.empty() && std::ranges::all_of(spot.pids, is_listed);
  if ((spot.reach == Reach::own_rows || spot.reach == Reach::own_times) && is_all_listed) return;
  // A process's uncounted children most likely have its runtime, so naming that sets nothing aside.
  const bool is_of_listed = std::ranges::any_of(spot.pids, is_listed);
  const bool is_of_workers = spot.code == Code::children_not_counted && is_of_listed;
  // Nor is a process set aside that ran probes and ended before its runtime was known.
  const bool is_of_any_runtime =
      spot.code == Code::late_attach &&
      !std::ranges::all_of(spot.pids, [this](int pid) { return pids_with_runtime_.contains(pid); });
  const bool is_asked_about = condition_.runtime.empty() || is_of_workers || is_of_any_runtime ||
                              (spot.reach == Reach::anything && is_of_listed);
  if (!is_asked_about) {
    set_aside_.push_back(locate_blind_spot(spot));
    return;
  }
  const bool can_be_set_aside =
      !is_of_workers && !is_of_any_runtime && (!is_in_rows || !is_of_listed);
  unseen_.push_back(locate_blind_spot(spot) +
                    (can_be_set_aside ? offer_runtime(runtimes_with_event_) : ""));
}

void Inquiry::weigh_methods() {
  const std::span<const std::string> filters = evidence_.method_filters;
  const auto has_calls = [](const Watched& process) {
    return std::ranges::any_of(process.rows, [](const Row& row) {
      return row.kind() == EventKind::method && (row.count != 0 || row.observed_fraction);
    });
  };
  if (filters.empty() && std::ranges::none_of(evidence_.processes, has_calls))
    unseen_.emplace_back("no call at all was seen, so the runtime's switch may have been off");
  for (const auto& label : condition_.selector) {
    const auto covers = [&](const std::string& filter) {
      return filter_covers(filter, label.second);
    };
    if (label.first == "method" && !filters.empty() && std::ranges::none_of(filters, covers)) {
      unseen_.push_back(
          fmt::format("only methods that match '{}' were kept; record it with --filter '{}' too",
                      fmt::join(filters, "' or '"), label.second));
    }
  }
}

const BlindSpot* Inquiry::spot_in(const Watched& process, bool must_name_event) const {
  const auto find = [&](int pid) -> const BlindSpot* {
    for (auto [entry, end] = spots_by_pid_.equal_range(pid); entry != end; ++entry) {
      if (!must_name_event || !entry->second->event.empty()) return entry->second;
    }
    return nullptr;
  };
  for (const int pid : process.pids) {
    if (const BlindSpot* spot = find(pid)) return spot;
  }
  return must_name_event ? nullptr : find(0);
}

// Programs with hooks of their own share a runtime's name, but not their events.
bool Inquiry::should_have_event(const Watched& process) const {
  if (process.runtime != own_hooks_runtime && runtimes_with_event_.contains(process.runtime))
    return true;
  return (std::ranges::count(events_of_any_language, condition_.event) != 0 ||
          is_standard_gauge(condition_.event)) &&
         is_language_runtime(process);
}

std::map<Labels, Measured> Inquiry::measure_in(const Watched& process,
                                               const std::string& also_blind) const {
  if (!has_event(process)) return {{Labels{}, explain_lack_in(process)}};
  const BlindSpot* spot = spot_in(process, false);
  const std::string& blindness = spot != nullptr ? spot->why : also_blind;
  if (condition_.is_of_gauge()) return measure_gauges(condition_, process, blindness);
  Measured measured = measure(condition_, process, blindness);
  // One runtime may time an event that another only counts.
  if (measured.kind == Found::unknown &&
      (condition_.is_of_time() || condition_.measure == Asked::share) &&
      !runtimes_with_durations_.contains(process.runtime))
    measured.why += offer_runtime(runtimes_with_durations_);
  return {{Labels{}, std::move(measured)}};
}

Measured Inquiry::explain_lack_in(const Watched& process) const {
  if (const BlindSpot* spot = spot_in(process, true))
    return {Found::unknown, spot->why + (runtimes_with_event_.contains(process.runtime)
                                             ? ""
                                             : offer_runtime(runtimes_with_event_))};
  // If no process has the event, explain_absence says it better.
  if (runtimes_with_event_.empty() || !should_have_event(process)) return {Found::not_watched};
  return {Found::unknown, fmt::format("{} was not {}{}", condition_.event,
                                      condition_.is_of_gauge() ? "read" : "watched",
                                      runtimes_with_event_.contains(process.runtime)
                                          ? "; record it again without this process"
                                          : offer_runtime(runtimes_with_event_))};
}

std::string Inquiry::offer_runtime(const std::set<std::string_view>& runtimes) const {
  if (runtimes.empty() || !condition_.runtime.empty()) return "";
  return fmt::format("; to judge only the {0} processes that were seen, write '{0}:{1}'",
                     *runtimes.begin(), condition_.text);
}

Measured Inquiry::measure_losses() const {
  Losses lost = condition_.runtime.empty() ? evidence_.lost_by_nobody : Losses{};
  Wholeness wholeness;
  bool has_rows = false;
  for (const Watched& process : evidence_.processes) {
    if (!concerns(process)) continue;
    lost.add(process.lost);
    wholeness.add(process.rows, process.lost);
    has_rows = has_rows || !process.rows.empty() || !process.gauges.empty();
  }
  const std::optional<std::uint64_t> known = condition_.losses_in(lost);
  const auto counted = static_cast<double>(known.value_or(0));
  std::string why;
  if (!known && has_rows) {
    why = "no process had its counts checked against its runtime's own counter; test lost instead";
  } else if (!condition_.field.empty()) {
    // Each reason has its own counter, and only a damaged lane takes those with it.
    for (const auto& [pid, spot] : spots_by_pid_) {
      if (spot->code == Code::bad_lane) why = locate_blind_spot(*spot);
    }
  } else if (!unseen_.empty()) {
    why = unseen_.front();
  } else if (!spots_by_pid_.empty()) {
    why = locate_blind_spot(*spots_by_pid_.begin()->second);
  } else if (wholeness.has(Wholeness::Flaw::sampled)) {
    why = "an event was observed for only part of the time; record it with --max-overhead off";
  } else if (wholeness.has(Wholeness::Flaw::untimed)) {
    why = "more spans lack a duration than were counted as lost; the table marks them untimed";
  }
  if (why.empty() && !has_rows) why = explain_absence();
  return {Found::figure, why, counted, why.empty() ? counted : HUGE_VAL, counted};
}

std::string Inquiry::explain_absence() const {
  std::set<std::string> runtimes;
  std::set<std::string> events;
  std::set<std::string> gauges;
  for (const Watched& process : evidence_.processes) {
    runtimes.emplace(process.runtime);
    if (!concerns(process)) continue;
    for (const Row& row : process.rows) events.insert(row.name);
    for (const Gauge& gauge : process.gauges) gauges.insert(gauge.name);
  }
  if (pids_.empty() && !runtimes.empty()) {
    return fmt::format("no process has the runtime '{}'{}", condition_.runtime,
                       offer(condition_.runtime, runtimes));
  }
  if (condition_.is_of_gauge() && events.contains(condition_.event)) {
    return fmt::format("{} is an event, not a gauge; test its max against a time, such as 50ms",
                       condition_.event);
  }
  if (condition_.is_of_gauge())
    return fmt::format("no process has the gauge {}{}", condition_.event,
                       offer(condition_.event, gauges));
  if (gauges.contains(condition_.event)) {
    return fmt::format("{} is a gauge, not an event; test its max, min or last against a number",
                       condition_.event);
  }
  if (events.empty()) return "the report has no events at all";
  if (kind_of(condition_.event) == EventKind::method)
    return "methods were not watched; record them with --methods";
  return fmt::format("no process was watched for {}{}", condition_.event,
                     offer(condition_.event, events));
}

}  // namespace hookline
