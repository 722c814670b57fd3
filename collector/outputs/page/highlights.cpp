#include "outputs/page/highlights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/time.h"
#include "model/call_tree.h"
#include "model/figures.h"
#include "model/gauges.h"
#include "model/shared_notice.h"
#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "outputs/page/wording.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

constexpr size_t max_name_length = 120;

// A burst is at least this many loads, and a third of the process's, in a tenth of its time.
constexpr std::uint64_t least_burst = 20;

constexpr double nearly_full_heap = 0.9;

// A row, or the sum of an event's rows, and whose it is.
struct OwnedRow {
  size_t process;
  Row row;
};

std::vector<OwnedRow> totals_of(const Snapshot& snapshot, std::string_view event) {
  std::vector<OwnedRow> totals;
  for (size_t at = 0; at < snapshot.processes.size(); ++at) {
    const std::vector<Row>& rows = snapshot.processes[at].rows;
    if (auto total = event == stopped_time ? sum_of_pauses(rows) : event_total(rows, event))
      totals.push_back({at, std::move(*total)});
    else if (event == stopped_time && snapshot.processes[at].polled_stopped_ns)
      totals.push_back({at, Row{stopped_time}});
  }
  return totals;
}

// The first of the heaviest rows that `weigh` gives any weight.
template <typename Weigher>
std::optional<OwnedRow> heaviest_row(const Snapshot& snapshot, Weigher weigh) {
  std::optional<OwnedRow> heaviest;
  std::uint64_t most = 0;
  for (size_t at = 0; at < snapshot.processes.size(); ++at) {
    for (const Row& row : snapshot.processes[at].rows) {
      if (const std::uint64_t weight = weigh(row); weight > most) {
        most = weight;
        heaviest = OwnedRow{at, row};
      }
    }
  }
  return heaviest;
}

std::uint64_t total_ns_of(const Row& row) { return row.durations ? row.durations->total_ns : 0; }

const char* estimate_mark(const Row& row) { return row.is_estimate() ? "~" : ""; }

std::string observed_caveat(const Row& row) {
  if (!row.observed_fraction) return "";
  return fmt::format(" Only {} of the time was observed, which is not the share of its events.",
                     plain_share(*row.observed_fraction));
}

std::string describe_moment(const Snapshot& snapshot, std::uint64_t ns) {
  std::string clock;
  if (snapshot.started_unix_ms && !format_clock(*snapshot.started_unix_ms).empty())
    clock = format_clock(*snapshot.started_unix_ms + static_cast<std::int64_t>(ns / 1'000'000));
  return format_moment(ns) + (clock.empty() ? "" : " (" + clock + ")");
}

std::string describe_kinds_of_pause(const ProcessReport& process) {
  if (const auto kind = unwatched_pause(process.has_vm_pauses, process.rows))
    return fmt::format(" The event {} was not watched.", name_of(*kind));
  const Row others = event_total(process.rows, "vm_pause").value_or(Row{});
  if (others.count == 0) return "";
  return fmt::format(" Of those, {} ({}) had another cause than GC.", with_commas(others.count),
                     format_seconds(in_seconds(total_ns_of(others))));
}

std::string describe_pauses(const ProcessReport& process, const Row& pauses) {
  if (const auto polled_ns = polled_stopped_ns(process)) {
    return fmt::format(
        "The runtime's own counters give {} of the {} watched. They do not tell single pauses "
        "apart.",
        format_seconds(in_seconds(*polled_ns)), format_seconds(process.seconds));
  }
  return fmt::format("{} took {}{} of the {} watched.{}", counted(pauses.count, "pause"),
                     estimate_mark(pauses), format_seconds(in_seconds(total_ns_of(pauses))),
                     format_seconds(process.seconds), describe_kinds_of_pause(process));
}

std::optional<Highlight> find_paused_share(const Snapshot& snapshot) {
  const std::vector<OwnedRow> totals = totals_of(snapshot, stopped_time);
  if (totals.empty()) return std::nullopt;
  const auto share = [&snapshot](const OwnedRow& total) {
    return paused_share(snapshot.processes[total.process]).value_or(0);
  };
  const OwnedRow& worst = *std::ranges::max_element(totals, {}, [&](const OwnedRow& total) {
    return std::pair{share(total), total.row.count};
  });
  const auto& [process, row] = worst;
  Highlight highlight{"paused", "pauses", "Time stopped", "0%"};
  if (row.count == 0 && share(worst) == 0) {
    const bool is_partial = std::ranges::any_of(
        totals, [](const OwnedRow& total) { return total.row.observed_fraction.has_value(); });
    highlight.figure = "None seen";
    highlight.text = fmt::format("Pauses were watched in {}{}.", counted(totals.size(), "process"),
                                 is_partial ? ", for only part of the time" : "");
    return highlight;
  }
  highlight.process = process;
  if (share(worst) == 0) {
    highlight.figure = "Unknown";
    highlight.text = counted(row.count, "pause") + " began, and none was timed.";
    return highlight;
  }
  const ProcessReport& owner = snapshot.processes[process];
  highlight.figure = (is_stopped_time_whole(owner) ? "" : "≥ ") + plain_share(share(worst));
  highlight.text = describe_pauses(owner, row);
  if (const std::uint64_t cut_ns = owner.lost.cut_stopped.total_ns; cut_ns != 0) {
    highlight.text += fmt::format(" Pauses that the start or the end of the watch cut add {}.",
                                  format_seconds(in_seconds(cut_ns)));
  }
  if (totals.size() > 1)
    highlight.text += fmt::format(" That is the highest of {}.", counted(totals.size(), "process"));
  highlight.text += observed_caveat(row);
  return highlight;
}

// The stream can miss the longest pause, and another's time must not be given for it.
std::optional<std::uint64_t> start_of_pause(const ProcessReport& process, std::uint64_t took_ns) {
  if (!process.timeline || process.timeline->pauses.empty()) return std::nullopt;
  const Pause& longest =
      *std::ranges::max_element(process.timeline->pauses, {}, &Pause::duration_ns);
  return longest.duration_ns == took_ns ? std::optional{longest.at_ns} : std::nullopt;
}

// The process's longest slow pause, if it is the one that took this long. Its evidence and the row
// read the clock apart, so their lengths may differ a little.
const SlowPause* judged_pause(const ProcessReport& process, std::uint64_t took_ns) {
  if (process.slow_pauses.longest.empty()) return nullptr;
  const SlowPause& longest = process.slow_pauses.longest.front();
  const auto [shorter, longer] = std::minmax(longest.duration_ns, took_ns);
  return longer - shorter <= longer / 1000 ? &longest : nullptr;
}

std::optional<Highlight> find_longest_pause(const Snapshot& snapshot) {
  const auto longest = heaviest_row(snapshot, [](const Row& row) {
    return is_pause(row.kind()) && row.durations ? row.durations->max_ns : 0;
  });
  if (!longest) return std::nullopt;
  const ProcessReport& process = snapshot.processes[longest->process];
  const Row total = sum_of_pauses(process.rows).value_or(Row{});
  const std::uint64_t took_ns = longest->row.durations.value_or(Durations{}).max_ns;
  const bool has_only_totals =
      std::ranges::any_of(snapshot.processes, [](const ProcessReport& any) {
        return polled_stopped_ns(any).value_or(0) != 0 ||
               sum_of_pauses(any.rows).value_or(Row{}).only_in_total() != 0;
      });
  const bool is_of_all = !total.observed_fraction && !total.timed_fraction() && !has_only_totals;
  Highlight highlight{"longest", "pauses",
                      is_of_all ? "Longest pause" : "Longest pause that was timed",
                      format_seconds(in_seconds(took_ns))};
  highlight.process = longest->process;
  const SlowPause* slow = judged_pause(process, took_ns);
  const auto at_ns = slow != nullptr ? slow->at_ns : start_of_pause(process, took_ns);
  highlight.text = at_ns ? fmt::format("It began at {}.", describe_moment(snapshot, *at_ns))
                         : "The report does not say when it came.";
  if (longest->row.kind() == EventKind::vm_pause) {
    const std::string operation = labels_text("vm_pause", longest->row.labels);
    highlight.text += fmt::format(" It was not for GC{}{}.", operation.empty() ? "" : ", but for ",
                                  shorten(operation, max_name_length));
  }
  if (slow != nullptr)
    highlight.text += fmt::format(" Its verdict is {}.", words_of(slow->verdict).name);
  const RowFigures figures = figures_of(total, process.seconds);
  if (total.count > 1 && figures.p50_seconds) {
    highlight.text += fmt::format(" The median pause of this process took {}{}.",
                                  estimate_mark(total), format_seconds(*figures.p50_seconds));
  }
  return highlight;
}

// Of the process whose last collection left the most of its limit in use.
std::optional<Highlight> find_fullest_heap(const Snapshot& snapshot) {
  std::optional<Highlight> highlight;
  double most = -1;
  for (size_t at = 0; at < snapshot.processes.size(); ++at) {
    const Gauge* kept = find_whole(snapshot.processes[at].gauges, heap_after_gc_bytes);
    const Gauge* limit = find_whole(snapshot.processes[at].gauges, heap_limit_bytes);
    if (kept == nullptr || limit == nullptr || limit->last <= 0 || kept->last < 0) continue;
    const double share = static_cast<double>(kept->last) / static_cast<double>(limit->last);
    if (share <= most) continue;
    most = share;
    highlight = Highlight{
        .topic = "heap",
        .section = snapshot.processes[at].memory.heap_after_gc.slices.empty() ? "gauges" : "memory",
        .title = "Heap in use after GC",
        .figure = bound_mark(*kept) + plain_share(share),
        .text =
            fmt::format("The last reading was {}, of a limit of {}. Readings ranged from {} to {}.",
                        format_bytes(kept->last), format_bytes(limit->last),
                        format_bytes(kept->min), format_bytes(kept->max)),
        .process = at,
        .is_warning = share >= nearly_full_heap};
  }
  return highlight;
}

struct LoadBurst {
  std::uint64_t loads = 0;
  std::uint64_t from_ns = 0;
  std::uint64_t length_ns = 0;
};

// The stretch with the most loads, of those no longer than a tenth of the watch.
LoadBurst densest_loading(const ProcessReport& process) {
  if (!process.timeline) return {};
  const std::vector<TimeSlice>& slices = process.timeline->slices;
  const std::uint64_t slice_ns = process.timeline->slice_ns;
  LoadBurst best;
  std::uint64_t loads = 0;
  for (size_t first = 0, last = 0; last < slices.size(); ++last) {
    const auto length_ns = [&] { return slices[last].at_ns - slices[first].at_ns + slice_ns; };
    loads += slices[last].class_loads;
    while (first <= last &&
           (slices[first].class_loads == 0 || in_seconds(length_ns()) > process.seconds / 10))
      loads -= slices[first++].class_loads;
    if (loads > best.loads) best = {loads, slices[first].at_ns, length_ns()};
  }
  return best;
}

std::optional<Highlight> find_class_loading(const Snapshot& snapshot) {
  const std::vector<OwnedRow> totals = totals_of(snapshot, "class_load");
  std::optional<Highlight> highlight;
  std::uint64_t most = least_burst - 1;
  for (const auto& [process, row] : totals) {
    // Where only a stretch was observed, all loads fall in it, burst or none.
    if (row.observed_fraction) continue;
    const LoadBurst burst = densest_loading(snapshot.processes[process]);
    if (burst.loads <= most || burst.loads < (row.count + 2) / 3) continue;
    most = burst.loads;
    const bool has_gaps = snapshot.processes[process].lost.ring_full != 0;
    highlight = Highlight{
        .topic = "classes",
        .section = "classes",
        .title = "Burst of class loading",
        .figure = (has_gaps && burst.loads < row.count ? "≥ " : "") + counted(burst.loads, "load"),
        .text =
            fmt::format("They came within {}, from {}. The process had {} in all.",
                        format_seconds(in_seconds(burst.length_ns)),
                        describe_moment(snapshot, burst.from_ns), counted(row.count, "class load")),
        .process = process};
  }
  if (highlight || totals.empty()) return highlight;

  const auto& [process, row] =
      *std::ranges::max_element(totals, {}, [](const OwnedRow& total) { return total.row.count; });
  if (row.count == 0) return std::nullopt;
  return Highlight{.topic = "classes",
                   .section = "classes",
                   .title = "Class loading",
                   .figure = counted(row.count, "load"),
                   .text = fmt::format("They came in the {} watched.{}{}",
                                       format_seconds(snapshot.processes[process].seconds),
                                       totals.size() > 1 ? " No other process had more." : "",
                                       observed_caveat(row)),
                   .process = process};
}

// The overflow row is many rows' sum, so it is nobody's record.
std::optional<Highlight> find_busiest_method(const Snapshot& snapshot) {
  const auto is_method = [](const Row& row) {
    return row.kind() == EventKind::method && !is_overflow(row);
  };
  auto busiest = heaviest_row(
      snapshot, [&](const Row& row) { return is_method(row) ? row.self_ns.value_or(0) : 0; });
  const bool is_by_time = busiest.has_value();
  if (!is_by_time)
    busiest =
        heaviest_row(snapshot, [&](const Row& row) { return is_method(row) ? row.count : 0; });
  if (!busiest) return std::nullopt;

  const auto& [process, row] = *busiest;
  Highlight highlight{"method", "methods", "Most called method", counted(row.count, "call")};
  highlight.name = shorten(printable(method_name(row)), max_name_length);
  highlight.process = process;
  if (is_by_time) {
    const Row all = event_total(snapshot.processes[process].rows, "method").value_or(row);
    const double self = in_seconds(row.self_ns.value_or(0));
    highlight.title = "Method with the most time";
    highlight.figure = estimate_mark(row) + format_seconds(self);
    highlight.text = fmt::format(
        "Its own time in {}, waiting included: {} of the process's time in traced methods.",
        counted(row.count, "call"), plain_share(self / in_seconds(all.self_ns.value_or(0))));
  }
  highlight.text += observed_caveat(row);
  return highlight;
}

// Of the events that are not standard, whose names have a provider.
std::optional<Highlight> find_busiest_hook(const Snapshot& snapshot) {
  const auto is_hook = [](const Row& row) {
    return row.name.find('.') != std::string::npos && !is_overflow(row);
  };
  auto busiest =
      heaviest_row(snapshot, [&](const Row& row) { return is_hook(row) ? total_ns_of(row) : 0; });
  const bool is_by_time = busiest.has_value();
  if (!is_by_time)
    busiest = heaviest_row(snapshot, [&](const Row& row) { return is_hook(row) ? row.count : 0; });
  if (!busiest) return std::nullopt;

  const auto& [process, row] = *busiest;
  Highlight highlight{"hook", "events", "Most frequent hook", counted(row.count, "event")};
  highlight.name = shorten(printable(row.name) + ' ' + labels_text(row.name, row.labels),  //
                           max_name_length);
  highlight.process = process;
  if (is_by_time && row.durations) {
    highlight.title = "Span with the most time";
    highlight.figure = estimate_mark(row) + format_seconds(row.durations->total_seconds());
    highlight.text = fmt::format("In {}.", counted(row.count, "span"));
    if (row.durations->samples() != 0) {
      highlight.text += fmt::format(" The longest that was timed took {}.",
                                    format_seconds(row.durations->max_seconds()));
    }
  }
  highlight.text += observed_caveat(row);
  return highlight;
}

Highlight find_losses(const Snapshot& snapshot) {
  const Losses lost = snapshot.lost();
  const std::uint64_t unstreamed = lost.ring_full - snapshot.lost_by_nobody.ring_full;
  const std::uint64_t uncounted = capped_sum(capped_sum(lost.map_full, lost.unreadable_string),
                                             snapshot.lost_by_nobody.ring_full);
  std::uint64_t cut_calls = 0;
  for (const ProcessReport& process : snapshot.processes) {
    cut_calls = capped_sum(cut_calls, count_cut_calls(process.calls));
  }

  std::vector<std::string> sentences;
  const auto tell = [&sentences](std::uint64_t count, const char* noun, const char* fate) {
    if (count != 0) sentences.push_back(fmt::format("{} {}.", counted(count, noun), fate));
  };
  tell(uncounted, "event", "could not be counted");
  tell(lost.unwatched.value_or(0), "event", "that the runtime itself counted went unseen");
  tell(unstreamed, "counted event", "missed the timeline");
  tell(lost.unpaired, "span", "lacked a begin or an end, and so a duration");
  tell(cut_calls, "call", "lost their callers");
  const Wholeness wholeness{snapshot};
  for (std::string& sentence : wholeness.explanations()) sentences.push_back(std::move(sentence));

  Highlight highlight{"losses", "losses", "Losses and notices", "Nothing lost"};
  highlight.is_warning = !wholeness.is_whole();
  if (lost.total() != 0) {
    highlight.figure =
        with_commas(lost.total()) + (lost.total() == lost.unpaired ? " unpaired" : " lost");
  } else if (highlight.is_warning) {
    highlight.figure = wholeness.has(Wholeness::Flaw::sampled) ? "Partly observed" : "Incomplete";
  }
  if (sentences.empty()) sentences.emplace_back(wholeness.verdict());
  if (!snapshot.notices.empty()) {
    sentences.push_back(
        fmt::format("See {} below.", counted(share_notices(snapshot.notices).size(), "notice")));
  }
  highlight.text = fmt::to_string(fmt::join(sentences, " "));
  return highlight;
}

std::optional<Highlight> find_emptiness(const Snapshot& snapshot) {
  const bool has_figures =
      std::ranges::any_of(snapshot.processes, [](const ProcessReport& process) {
        return std::ranges::any_of(process.rows, &Row::count) || !process.gauges.empty();
      });
  if (has_figures) return std::nullopt;
  const auto why =
      std::ranges::find(snapshot.notices, NoticeCode{Code::nothing_seen}, &Notice::code);
  return Highlight{
      .topic = "empty",
      .section = "losses",
      .title = "Events",
      .figure = "None seen",
      .text = why == snapshot.notices.end()
                  ? fmt::format(
                        "No {} in the {} watched.",
                        snapshot.processes.empty() ? "process with probes was seen" : "event fired",
                        format_seconds(snapshot.seconds))
                  : shorten(printable(why->text), 600),
      .is_warning = true};
}

}  // namespace

std::vector<Highlight> find_highlights(const Snapshot& snapshot) {
  std::vector<Highlight> highlights;
  for (const auto find : {find_emptiness, find_paused_share, find_longest_pause, find_fullest_heap,
                          find_class_loading, find_busiest_method, find_busiest_hook}) {
    std::optional<Highlight> highlight = find(snapshot);
    if (!highlight) continue;
    if (highlight->process)
      highlight->subject = process_name(snapshot, snapshot.processes[*highlight->process]);
    highlights.push_back(std::move(*highlight));
  }
  highlights.push_back(find_losses(snapshot));
  return highlights;
}

}  // namespace hookline
