#include "sources/lane/process_lanes.h"

#include <algorithm>

#include "base/error.h"
#include "base/rights.h"
#include "base/text.h"
#include "model/merge.h"
#include "processes/proc.h"
#include "sources/lane/lane_gauges.h"
#include "sources/lane/thread_filters.h"

namespace hookline {
namespace {

// The link is read first, because opening some other file could hang.
Fd open_lane(int thread, const Mapping& mapping) {
  std::vector<std::string> links{
      fmt::format("/proc/{}/map_files/{:x}-{:x}", thread, mapping.start, mapping.end)};
  for (size_t next = 0; next < links.size(); ++next) {
    Fd file = without_deleted_mark(read_link(links[next]).value_or("")) == mapping.path
                  ? open_regular(links[next])
                  : Fd{};
    if (file && version_of(file).inode == mapping.file.inode) return file;
    if (next != 0) continue;
    constexpr size_t max_tried = 65'536;
    for (const int number : numbered_entries(fmt::format("/proc/{}/fd", thread))) {
      if (links.size() <= max_tried) links.push_back(fmt::format("/proc/{}/fd/{}", thread, number));
    }
  }
  return {};
}

}  // namespace

template <typename Action>
void ProcessLanes::guard(Lane& lane, Action action) {
  try {
    if (lane.damage.empty()) action();
  } catch (const Error& error) {
    lane.damage = error.what();
    lane.baseline = {};
  }
}

void ProcessLanes::take_baseline(Lane& lane) {
  constexpr size_t most = size_t{256} << 20U;
  lane.baseline.reset();
  if (lane.slow_calls) lane.slow_calls->skip_all();
  lane.file->begin_gauge_round();
  LaneWords words = lane.file->copy();
  const size_t bytes = words.size() * sizeof words[0];
  if (rules_.baseline_bytes + bytes > most)
    throw Error{"the lanes held more than {} MiB before this collector came, the limit",
                most >> 20U};
  rules_.baseline_bytes += bytes;
  lane.baseline.reset(new LaneWords{std::move(words)},
                      [&rules = rules_, bytes](const LaneWords* old) {
                        rules.baseline_bytes -= bytes;
                        delete old;
                      });
}

void ProcessLanes::open(Lane& lane) {
  LaneFile& file = *lane.file;
  ThreadFilters threads{pid_};
  // The user vouches for the filters that the process has now, but not for one that it adds later.
  if (rules_.settings.use == LaneUse::even_in_sandboxes && may_make_lane(threads.most()))
    harmless_filters_ = threads.most();
  if (rules_.wants_calls) {
    // Another collector may have chosen the clock.
    LaneTime time{(file.is_unread() ? rules_.clock.setting() : file.header()->clock).ns_per_cycle};
    if (time.ns_per_cycle == 0)
      time.offset_ns = monotonic_offset_ns(std::to_string(pid_)) - monotonic_offset_ns("self");
    lane.ticks = rules_.ticker.add(file.header(), time);
    if (rules_.shortest_streamed_ns != 0) lane.slow_calls.emplace(file, time, pid_);
    file.stream_calls_from(rules_.shortest_streamed_ns, lane.ticks->was_idle());
  }
  if (!file.is_unread()) return;
  file.open(rules_.clock.setting(), threads.has_one_thread()        ? HOOKLINE_LANE_ONE_THREAD
                                    : may_make_lane(threads.most()) ? HOOKLINE_LANE_SEVERAL_THREADS
                                                                    : HOOKLINE_LANE_SOME_CONFINED);
}

void ProcessLanes::add(std::uint64_t inode, const Fd& file, bool was_watching) {
  if (lanes_.contains(inode) || lanes_.size() > max_lanes || LaneFile::other_version_at_rest(file))
    return;
  Lane& lane = lanes_[inode];
  guard(lane, [&] {
    if (lanes_.size() > max_lanes)
      throw Error{"the process has had more than {}, the limit", max_lanes};
    if (!file) throw Error{"the process has closed its descriptor (needs CAP_CHECKPOINT_RESTORE)"};
    const Adapter* adapter = find_adapter(rules_.adapters, lane.file.emplace(file).runtime());
    if (adapter != nullptr && !adapter->bridge.empty()) lane.runtime = adapter->runtime;
    if (!was_watching && !lane.file->is_unread()) take_baseline(lane);
    open(lane);
  });
}

void ProcessLanes::find(int thread, bool was_watching) {
  const std::string path = fmt::format("/memfd:{}", HOOKLINE_LANE_FILE_NAME);
  for (const Mapping& mapping : read_mappings(thread, Sharing::shared)) {
    if (mapping.path != path || lanes_.contains(mapping.file.inode) || lanes_.size() > max_lanes)
      continue;
    const ShortageWatch descriptors;
    const Fd file = open_lane(thread, mapping);
    if (!file && descriptors.saw_shortage()) throw Error{"{}", ShortageWatch::problem};
    // The process says so when it has made one, and one that has ended is past hope.
    if (file ? LaneFile::is_blank(file) : !live_thread(pid_)) continue;
    add(mapping.file.inode, file, was_watching);
  }
}

void ProcessLanes::adopt(const Fd& file) { add(version_of(file).inode, file, true); }

void ProcessLanes::restart() {
  for (auto& entry : lanes_) {
    Lane& lane = entry.second;
    guard(lane, [&] { take_baseline(lane); });
  }
}

bool ProcessLanes::may_make_lane(unsigned filters) const {
  return filters <= rules_.safe_filters ||
         (filters != ThreadFilters::unknown && rules_.settings.use == LaneUse::even_in_sandboxes);
}

bool ProcessLanes::is_safe_for(int thread) const {
  return may_make_lane(ThreadFilters{pid_}.of_thread(thread));
}

bool ProcessLanes::answer_questions() {
  bool has_refused_child = false;
  for (auto& [inode, lane] : lanes_) {
    if (!lane.file) continue;
    ThreadFilters threads{pid_};
    lane.file->answer_questions([&](std::uint64_t topic, int thread) {
      const unsigned filters = threads.of_asker(thread);
      if (topic == HOOKLINE_LANE_MAY_GROW) return filters <= harmless_filters_;
      has_refused_child = has_refused_child || !may_make_lane(filters);
      return may_make_lane(filters);
    });
  }
  return !has_refused_child;
}

std::uint64_t ProcessLanes::forks_unanswered() const {
  std::uint64_t forks = 0;
  for (const auto& [inode, lane] : lanes_) forks += lane.file ? lane.file->forks_unanswered() : 0;
  return forks;
}

bool ProcessLanes::has_slow_calls() const {
  return std::ranges::any_of(lanes_, [](const auto& entry) {
    return entry.second.slow_calls && entry.second.slow_calls->has_news();
  });
}

SlowCalls ProcessLanes::take_slow_calls(const std::string& runtime, bool is_last) {
  SlowCalls all;
  for (auto& [inode, lane] : lanes_) {
    if (!lane.slow_calls || lane.runtime != runtime) continue;
    SlowCalls more = lane.slow_calls->take(is_last);
    std::ranges::move(more.calls, std::back_inserter(all.calls));
    all.lost += more.lost;
    all.lost_since = more.lost_since;
  }
  return all;
}

std::set<std::string> ProcessLanes::runtimes() const {
  std::set<std::string> names;
  for (const auto& [inode, lane] : lanes_) names.insert(lane.runtime);
  return names;
}

void ProcessLanes::add_to(ProcessReport& report, std::vector<Notice>& notices,
                          const LaneReading& reading) {
  std::string damage;
  bool was_full = false;
  bool lacked_clock = false;
  Nanoseconds blind_for{};
  for (auto& entry : lanes_) {
    Lane& lane = entry.second;
    if (lane.file && lane.runtime != report.runtime) continue;
    guard(lane, [&] {
      const LaneWords words = lane.file->copy();
      const LaneRecords records = decode_lane(
          words, lane.baseline ? std::span{*lane.baseline} : std::span<const std::uint64_t>{},
          reading.limits.has_fixed_buckets);
      merge(report, rows_of_lane(records, reading, admitted_[report.runtime]));
      add_gauges_of_lane(report, records, reading, admitted_[report.runtime]);
      const Nanoseconds stall = lane.ticks ? lane.ticks->longest_stall() : Nanoseconds{};
      if (records.doubtful_calls != 0 ||
          (stall >= Nanoseconds{HOOKLINE_LANE_SLOW_NS} && records.has_sampled_calls()))
        blind_for = std::max(blind_for, stall);
      was_full = was_full || has_run_out_of_room(records, reading);
      lacked_clock = lacked_clock || records.clock_denied != 0;
    });
    if (damage.empty()) damage = lane.damage;
    // A lane has no record of a hook that never fired.
    for (Row& row : report.rows) {
      if (row.count == 0 && report.runtime == own_hooks_runtime) row.trapped = 0;
    }
  }
  if (was_full) {
    notices.push_back({pid_, Code::lane_full,
                       "its lane was full or could not grow, so some labels or durations are "
                       "missing; --lane off with a higher --max-rows counts by traps instead"});
  }
  if (lacked_clock) {
    notices.push_back({pid_, Code::lane_untimed,
                       "some of its spans are counted but not timed, because it has confined "
                       "itself, or could do so unseen, and reading the clock might kill it; --lane "
                       "off times them by traps. A program that is linked dynamically to musl is "
                       "timed only under hookline run"});
  }
  if (blind_for != Nanoseconds{} && !lacked_clock) {
    notices.push_back(
        {pid_, Code::slow_calls_missed,
         fmt::format("a slow call may be missing from its times, because hookline "
                     "itself was held up for {:.0f} ms; the counts are exact, and --timing "
                     "all does not depend on hookline's being on time",
                     1000 * seconds_of(blind_for))});
  }
  report.lost.ring_full += unstreamed_[report.runtime];
  if (damage.empty()) return;
  report.gauges.clear();
  report.rows.clear();
  report.calls = {};
  report.lost = {};
  notices.push_back({pid_, Code::bad_lane,
                     fmt::format("its rows are left out, because its lane cannot be read: {}; "
                                 "--lane off counts by traps instead",
                                 damage)});
}

}  // namespace hookline
