#include "outputs/json/reader.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <functional>
#include <map>

#include "base/text.h"
#include "model/gauges.h"
#include "model/stopped_time.h"
#include "outputs/json/json.h"
#include "outputs/json/json_builders.h"
#include "outputs/json/saved_causes.h"
#include "outputs/json/saved_row.h"

namespace hookline {
namespace {

constexpr std::int64_t last_unix_ms = 253'402'300'799'999;  // of the year 9999

constexpr size_t max_fields_of_row = 64;      // of its labels, and of its sums
constexpr size_t max_saved_path_depth = 512;  // folded stacks and pprof spell each path out
constexpr size_t max_saved_filters = 100'000;
constexpr size_t max_saved_gauges = 1'000'000;  // of all processes together
constexpr size_t max_copied_notice_bytes = 64 << 20;

// Less than a nanosecond is none, so that no rate is infinite.
JsonShape watch_seconds_into(double& target) {
  return number_to([&target](long double seconds) {
    if (seconds < 0 || seconds > in_seconds(longest_watch_ns))
      throw WrongJsonValue{"is not a time from 0 to 31 years"};
    target = seconds < 1e-9 ? 0 : static_cast<double>(seconds);
  });
}

JsonShape losses_into(Losses& lost) {
  Shapes members;
  for (const LossReason& reason : loss_reasons) {
    members.push_back(
        maybe(reason.name,
              std::visit([&lost](auto count) { return count_into(lost.*count); }, reason.member)));
  }
  return object_of(std::move(members));
}

// Rows of pauses tell more than a stated fraction. Without them the fraction stands for polled
// time, and it outweighs the seconds if someone edited it.
void settle_stopped_time(ProcessReport& process, std::optional<double> stated_fraction) {
  if (!stated_fraction || process.seconds <= 0 || sum_of_pauses(process.rows)) return;
  const double fraction = std::min(*stated_fraction, 1.0);
  if (std::abs(stopped_fraction(process).value_or(-1) - fraction) > 1e-9 * fraction)
    process.polled_stopped_ns = std::llround(fraction * process.seconds * 1e9);
}

bool has_gc_pauses_alone(const ProcessReport& process) {
  return unwatched_pause(process.has_vm_pauses, process.rows) == EventKind::vm_pause &&
         sum_of_pauses(process.rows).value_or(Row{}).count != 0;
}

void bring_events_together(std::vector<Row>& rows) {
  std::map<std::string, size_t> ranks;
  for (const Row& row : rows) ranks.try_emplace(row.name, ranks.size());
  const auto rank = [&ranks](const Row& row) { return ranks.at(row.name); };
  if (!std::ranges::is_sorted(rows, {}, rank)) std::ranges::stable_sort(rows, {}, rank);
}

void check_paths(const CallTree& tree) {
  std::vector<size_t> depths;
  for (const CallPath& path : tree.paths) {
    const bool is_root = path.caller == CallPath::no_caller;
    if (path.method >= tree.methods.size())
      throw WrongJsonValue{"has no method {} for path {}", path.method, depths.size()};
    if (!is_root && path.caller >= depths.size())
      throw WrongJsonValue{"has path {} before its caller", depths.size()};
    depths.push_back(is_root ? 1 : depths[path.caller] + 1);
    if (depths.back() > max_saved_path_depth)
      throw WrongJsonValue{"has a path more than {} deep", max_saved_path_depth};
  }
}

void check_timeline(Timeline& timeline) {
  constexpr std::uint64_t shortest = Timeline{}.slice_ns;
  if (timeline.slice_ns % shortest != 0 || !std::has_single_bit(timeline.slice_ns / shortest))
    throw WrongJsonValue{"has a slice_ns that is not 1 ms times a power of two"};
  std::uint64_t earliest = 0;
  for (const TimeSlice& slice : timeline.slices) {
    if (slice.at_ns < earliest || slice.at_ns % timeline.slice_ns != 0 ||
        slice.at_ns / timeline.slice_ns >= Timeline::max_slices)
      throw WrongJsonValue{"has a slice out of place at {} ns", slice.at_ns};
    earliest = slice.at_ns + timeline.slice_ns;
  }
  // The two kinds of pause come as two lists.
  std::vector<Pause>& pauses = timeline.pauses;
  const auto vm_pauses =
      std::stable_partition(pauses.begin(), pauses.end(), std::not_fn(&Pause::is_vm_pause));
  if (!std::ranges::is_sorted(pauses.begin(), vm_pauses, {}, &Pause::at_ns) ||
      !std::ranges::is_sorted(vm_pauses, pauses.end(), {}, &Pause::at_ns) ||
      !std::ranges::is_sorted(timeline.gaps, {}, &StreamGap::from_ns))
    throw WrongJsonValue{"is not in the order of time"};
  std::ranges::stable_sort(pauses, {}, &Pause::at_ns);
}

// The shapes refer to the members, which hold the item that is being read.
class ReportReader {
 public:
  Snapshot read(std::string_view text) {
    read_json(text, report());
    for (size_t at = 0; at < snapshot_.processes.size(); ++at) {
      ProcessReport& process = snapshot_.processes[at];
      if (process.seconds == unstated) process.seconds = snapshot_.seconds;
      settle_stopped_time(process, stopped_fractions_[at]);
      // The file states the losses of all, so those that no process owns are what remains.
      snapshot_.lost_by_nobody.subtract(process.lost);
    }
    for (const int pid : earlier_jvms_) {
      snapshot_.notices.push_back(
          {pid, Code::old_pauses,
           "gc_pause may be too short, because an earlier hookline recorded it without the wait "
           "for the safepoint; record it anew"});
    }
    return std::move(snapshot_);
  }

 private:
  static constexpr double unstated = -1;

  JsonShape report() {
    return needed(
        object_of({needed("version", whole_into(version_, report_version, report_version)),
                   needed("duration_seconds", watch_seconds_into(snapshot_.seconds)),
                   maybe("backend", text_into(snapshot_.backend)),
                   maybe("started_unix_ms",
                         whole_into<std::int64_t>(snapshot_.started_unix_ms, 0, last_unix_ms)),
                   maybe("adds_up_workers", flag_into(snapshot_.adds_up_workers)),
                   maybe("single_process", flag_into(snapshot_.is_single_process)),
                   maybe("method_filters", list_of(text_to([this](const std::string& glob) {
                           append_within(snapshot_.method_filters, glob, max_saved_filters);
                         }))),
                   maybe("lost", losses_into(snapshot_.lost_by_nobody)),
                   needed("processes", list_of(process())), maybe("notices", list_of(notice()))}));
  }

  JsonShape notice() {
    JsonShape pid = number_to([this](long double value) {
      whole_into(notice_pids_.emplace_back(), 1, INT_MAX).take_number(value);
    });
    return object_of(
        {maybe("pid", whole_into(notice_.pid, 0, INT_MAX)), maybe("pids", list_of(std::move(pid))),
         needed("code", text_to([this](const std::string& name) {
                  notice_.code = NoticeCode::named(name);
                })),
         maybe("text", text_into(notice_.text))},
        [this] { copy_notice_to_its_processes(); });
  }

  void copy_notice_to_its_processes() {
    copied_notice_bytes_ +=
        notice_pids_.size() * (sizeof notice_ + notice_.code.name().size() + notice_.text.size());
    if (copied_notice_bytes_ > max_copied_notice_bytes) {
      throw WrongJsonValue{"is past the limit of {} MiB for notices, counted once for each PID",
                           max_copied_notice_bytes >> 20U};
    }
    if (notice_pids_.empty()) notice_pids_.push_back(notice_.pid);
    for (const int pid : std::exchange(notice_pids_, {}))
      snapshot_.notices.push_back({pid, notice_.code, notice_.text});
    notice_ = {};
  }

  JsonShape process() {
    JsonShape shape =
        object_of({needed("pid", whole_into(process_.pid, 0, INT_MAX)),
                   needed("command", text_into(process_.command)),
                   needed("runtime", text_into(process_.runtime)),
                   maybe("container_id", text_into(process_.container_id)),
                   maybe("duration_seconds", watch_seconds_into(process_.seconds)),
                   maybe("since_seconds", watch_seconds_into(process_.since_seconds)),
                   maybe("runtime_version", text_into(process_.runtime_version)),
                   maybe("service", text_into(process_.service)),
                   maybe("killed_for_memory", flag_into(process_.memory.was_killed)),
                   maybe("cpu_limit", causes_.periods_into(process_.cpu_periods)),
                   maybe("memory", causes_.memory_into(process_.memory)),
                   maybe("slow_pauses", causes_.pauses_into(process_.slow_pauses)),
                   maybe("verdicts", SavedCauses::verdicts_into(process_.slow_pauses)),
                   maybe("stopped_fraction", number_to([this](long double fraction) {
                           if (fraction < 0) throw WrongJsonValue{"is negative"};
                           stopped_fractions_.back() = static_cast<double>(fraction);
                         })),
                   maybe("polled_stopped_seconds", seconds_as_ns_into(process_.polled_stopped_ns)),
                   maybe("gauges", list_of(gauge())),
                   maybe("whole_pauses", flag_into(has_whole_pauses_)),
                   maybe("lost", losses_into(process_.lost)),
                   maybe("cut_pauses", count_into(process_.lost.cut_pauses)),
                   maybe("cut_stopped", cut_time_into(process_.lost.cut_stopped)),
                   maybe("cut_gc_pause", cut_time_into(process_.lost.cut_gc_pause)),
                   maybe("truncated_calls", count_into(process_.calls.stated_cut_calls)),
                   needed("events", list_of(row())),
                   maybe("timeline", timeline()),
                   maybe("calls", calls())},
                  [this] {
                    if (!process_.calls.paths.empty()) process_.calls.stated_cut_calls = 0;
                    bring_events_together(process_.rows);
                    consolidate(process_.gauges);
                    SavedCauses::settle(process_.slow_pauses);
                    // The first reports did not state this, and only HotSpot has such pauses among
                    // their runtimes.
                    process_.has_vm_pauses =
                        has_whole_pauses_ || process_.runtime == "hotspot" ||
                        std::ranges::count(process_.rows, EventKind::vm_pause, &Row::kind) != 0;
                    if (!std::exchange(has_whole_pauses_, false) && has_gc_pauses_alone(process_))
                      earlier_jvms_.push_back(process_.pid);
                    snapshot_.processes.push_back(std::exchange(process_, {}));
                  });
    shape.begin = [this] {
      process_.seconds = unstated;
      stopped_fractions_.emplace_back();
    };
    return shape;
  }

  static JsonShape cut_time_into(CutTime& cut) {
    return object_of({needed("seconds", seconds_as_ns_into(cut.total_ns)),
                      needed("max_seconds", seconds_as_ns_into(cut.max_ns))});
  }

  JsonShape row() {
    return object_of(
        {needed("name", text_into(row_.row.name)), maybe("labels", labels_into(row_.row.labels)),
         needed("count", count_into(row_.row.count)),
         maybe("seconds", seconds_as_ns_into(row_.total_ns)),
         maybe("self_seconds", seconds_as_ns_into(row_.row.self_ns)),
         maybe("p50_seconds", seconds_as_ns_into(row_.p50_ns)),
         maybe("p99_seconds", seconds_as_ns_into(row_.p99_ns)),
         maybe("max_seconds", seconds_as_ns_into(row_.max_ns)),
         maybe("timed_fraction", fraction_into(row_.timed_fraction)),
         maybe("observed_fraction", fraction_into(row_.row.observed_fraction)),
         maybe("total_only", flag_into(row_.is_total_only)), maybe("sums", sums()),
         maybe("path", text_into(row_.path)), maybe("trapped", count_into(row_.trapped)),
         maybe("sampled", count_into(row_.sampled)),
         maybe("open_at_exit",
               object_of({needed("count", count_into(row_.open_at_exit.count)),
                          needed("max_seconds", seconds_as_ns_into(row_.open_at_exit.max_ns))})),
         maybe("stacks", causes_.stacks_into(row_.row.stacks)),
         maybe("holders", causes_.stacks_into(row_.row.holders)),
         maybe("histogram_ns", histogram())},
        [this] { process_.rows.push_back(std::exchange(row_, {}).finish()); });
  }

  JsonShape gauge() {
    Shapes members{needed("name", text_into(gauge_.name)),
                   maybe("labels", labels_into(gauge_.labels)),
                   maybe("upper_bound", flag_into(gauge_.is_upper_bound))};
    for (const auto& [name, figure] : gauge_figures)
      members.push_back(
          needed(name, whole_into<std::int64_t>(gauge_.*figure, INT64_MIN, INT64_MAX)));
    return object_of(std::move(members), [this] {
      if (gauge_.last < gauge_.min || gauge_.last > gauge_.max)
        throw WrongJsonValue{R"(has a "last" that is not from its "min" to its "max")"};
      if (++gauges_read_ > max_saved_gauges)
        throw WrongJsonValue{"is past the limit of {} gauges in a report", max_saved_gauges};
      process_.gauges.push_back(std::exchange(gauge_, {}));
    });
  }

  JsonShape fields_of(JsonShape value) {
    return {.kind = JsonShape::Kind::dictionary,
            .parts = {needed(std::move(value))},
            .take_text = [this](const std::string& name) { field_ = name; }};
  }

  JsonShape labels_into(Labels& labels) {
    return fields_of(text_to([this, &labels](const std::string& value) {
      if (std::ranges::count(labels, field_, &Labels::value_type::first) != 0)
        throw WrongJsonValue{"occurs twice"};
      append_within(labels, {field_, value}, max_fields_of_row);
    }));
  }

  JsonShape sums() {
    const JsonShape amount = whole_into<std::int64_t>(amount_, INT64_MIN, INT64_MAX);
    return fields_of(number_to([this, take = amount.take_number](long double value) {
      take(value);
      row_.row.sums[field_] = amount_;
      if (row_.row.sums.size() > max_fields_of_row)
        throw WrongJsonValue{"is past the limit of {}", max_fields_of_row};
    }));
  }

  JsonShape histogram() {
    return list_of(
        tuple_of({needed(count_into(bucket_.first)), needed(count_into(bucket_.second))}, [this] {
          if (bucket_.second == 0) return;
          std::uint64_t& samples = row_.histogram[bucket_.first];
          samples = capped_sum(samples, bucket_.second);
        }));
  }

  JsonShape timeline() {
    const auto time = [](std::uint64_t& ns) { return needed(count_into(ns, longest_watch_ns)); };
    // So that those of a timeline can be added up.
    const auto count = [](std::uint64_t& events) {
      return needed(count_into(events, 1ULL << 53U));
    };
    JsonShape slice =
        tuple_of({time(slice_.at_ns), count(slice_.pauses), time(slice_.paused_ns),
                  count(slice_.class_loads)},
                 [this] { append_within(timeline_.slices, slice_, Timeline::max_slices); });
    const auto pauses = [&](bool are_vm_pauses) {
      return list_of(
          tuple_of({time(pause_.at_ns), time(pause_.duration_ns)}, [this, are_vm_pauses] {
            pause_.is_vm_pause = are_vm_pauses;
            append_within(timeline_.pauses, pause_, Timeline::max_pauses);
          }));
    };
    JsonShape gap = tuple_of({time(gap_.from_ns), time(gap_.until_ns), count(gap_.events)}, [this] {
      if (gap_.until_ns < gap_.from_ns) throw WrongJsonValue{"ends before it begins"};
      append_within(timeline_.gaps, gap_, Timeline::max_gaps);
    });
    return object_of({needed("slice_ns", time(timeline_.slice_ns)),
                      maybe("slices", list_of(std::move(slice))), maybe("pauses", pauses(false)),
                      maybe("vm_pauses", pauses(true)), maybe("gaps", list_of(std::move(gap)))},
                     [this] {
                       check_timeline(timeline_);
                       process_.timeline = std::exchange(timeline_, {});
                     });
  }

  JsonShape calls() {
    const auto index = [](std::uint32_t& at) {
      return whole_into<std::uint32_t>(at, 0, CallPath::no_caller - 1);
    };
    JsonShape method =
        text_to([this](const std::string& name) { process_.calls.methods.push_back(name); });
    JsonShape path = tuple_of({index(path_.caller), needed(index(path_.method)),
                               needed(count_into(path_.calls)), needed(count_into(path_.self_ns))},
                              [this] { process_.calls.paths.push_back(std::exchange(path_, {})); });
    return object_of(
        {needed("methods", list_of(std::move(method))), needed("paths", list_of(std::move(path)))},
        [this] { check_paths(process_.calls); });
  }

  Snapshot snapshot_;
  int version_ = 0;
  Notice notice_;
  std::vector<int> notice_pids_;
  size_t copied_notice_bytes_ = 0;
  ProcessReport process_;
  bool has_whole_pauses_ = false;
  std::vector<int> earlier_jvms_;
  std::vector<std::optional<double>> stopped_fractions_;  // one for each process
  SavedRow row_;
  SavedCauses causes_;
  Gauge gauge_;
  size_t gauges_read_ = 0;
  std::string field_;
  std::int64_t amount_ = 0;
  std::pair<std::uint64_t, std::uint64_t> bucket_;
  Timeline timeline_;
  TimeSlice slice_;
  Pause pause_;
  StreamGap gap_;
  CallPath path_;
};

// Before a file is called damaged: is it meant to be a report of this version at all? Members come
// in any order, so the one that did not fit may have come before those that tell.
void require_this_version(std::string_view text) {
  std::optional<double> version;
  bool has_processes = false;
  bool is_comparison = false;
  bool is_whole = false;
  const auto stop_when_known = [&] {
    if (version && (has_processes || *version > report_version)) throw WrongJsonValue{"suffices"};
  };
  const JsonShape outline = object_of({maybe("version", number_to([&](long double number) {
                                               version = static_cast<double>(number);
                                               stop_when_known();
                                             })),
                                       maybe("kind", text_to([&](const std::string& kind) {
                                               is_comparison = kind == "comparison";
                                             })),
                                       maybe("processes", {.begin =
                                                               [&] {
                                                                 has_processes = true;
                                                                 stop_when_known();
                                                               }})},
                                      [&is_whole] { is_whole = true; });
  try {
    read_json(text, outline);
  } catch (const WrongJsonValue&) {
    is_whole = is_whole || (!version && !has_processes);
  } catch (const Error&) {
    if (!is_whole) return;
  }
  if (is_comparison)
    throw Error{"it is a comparison, not a report; give the reports that it was made from"};
  if (version > report_version) {
    throw Error{"it is of version {}, and this hookline reads version {}; use a later hookline",
                *version, report_version};
  }
  if (is_whole && (!version || !has_processes)) {
    throw Error{"it is JSON, but not a report: it has no {}; give the file that --json wrote",
                version ? "\"processes\"" : "\"version\" number"};
  }
}

}  // namespace

Snapshot parse_report(std::string_view text) {
  std::string_view content = text;
  consume(content, "\xef\xbb\xbf");
  if (trim(content).empty()) throw Error{"it is empty; give the file that --json wrote"};
  try {
    return ReportReader{}.read(text);
  } catch (const JsonCutShort& error) {
    throw Error{"it is cut short: {}; copy it again, or record it anew", error.what()};
  } catch (const WrongJsonSyntax& error) {
    throw Error{
        "it is not valid JSON in UTF-8 at {}; give the file that --json wrote, saved as UTF-8",
        error.what()};
  } catch (const WrongJsonValue& error) {
    require_this_version(text);
    throw Error{"it is damaged: {}; mend it, or record it anew", error.what()};
  }
}

}  // namespace hookline
