#include "lane/process_lanes.h"

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/text.h"
#include "discover/process.h"
#include "report/merge.h"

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

void ProcessLanes::add(std::uint64_t inode, const Fd& file, bool was_watching) {
  if (lanes_.contains(inode) || lanes_.size() > max_lanes) return;
  Lane& lane = lanes_[inode];
  guard(lane, [&] {
    if (lanes_.size() > max_lanes)
      throw Error{"the process has had more than {}, the limit", max_lanes};
    if (!file) throw Error{"the process has closed its descriptor (needs CAP_CHECKPOINT_RESTORE)"};
    const Adapter* adapter = find_adapter(rules_.adapters, lane.file.emplace(file).runtime());
    if (adapter != nullptr && !adapter->bridge.empty()) lane.runtime = adapter->runtime;
    if (!was_watching && !lane.file->is_unread()) take_baseline(lane);
    lane.file->open(rules_.clock.setting());
  });
}

void ProcessLanes::find(int thread, bool was_watching) {
  const std::string path = fmt::format("/memfd:{}", lane::file_name);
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

bool ProcessLanes::is_safe_for(int thread) const {
  const auto status =
      read_start(fmt::format("/proc/{}/task/{}/status", pid_, thread), size_t{1} << 20U);
  if (!status) return errno == ENOENT || errno == ESRCH;
  const std::string_view mode = status_field(*status, "Seccomp");
  if (mode != "2") return mode != "1";
  return rules_.settings.use == LaneUse::even_in_sandboxes ||
         parse_integer<unsigned>(status_field(*status, "Seccomp_filters")) == rules_.safe_filters;
}

// The thread that forks cannot say which it is.
bool ProcessLanes::answer_forks() {
  bool all_safe = true;
  const auto is_safe = [&] {
    const ShortageWatch descriptors;
    return all_safe = all_safe &&
                      std::ranges::all_of(numbered_entries(fmt::format("/proc/{}/task", pid_)),
                                          [this](int thread) { return is_safe_for(thread); }) &&
                      !descriptors.saw_shortage();
  };
  for (auto& [inode, lane] : lanes_) {
    if (lane.file) lane.file->answer_fork(is_safe);
  }
  return all_safe;
}

std::uint64_t ProcessLanes::forks_unanswered() const {
  std::uint64_t forks = 0;
  for (const auto& [inode, lane] : lanes_) forks += lane.file ? lane.file->forks_unanswered() : 0;
  return forks;
}

void ProcessLanes::close() {
  for (auto& [inode, lane] : lanes_) {
    if (lane.file) lane.file->close();
  }
}

bool ProcessLanes::has_records(const std::string& runtime) const {
  return std::ranges::any_of(lanes_, [&runtime](const auto& entry) {
    const Lane& lane = entry.second;
    return !lane.file || (lane.runtime == runtime && lane.file->has_records());
  });
}

std::set<std::string> ProcessLanes::runtimes() const {
  std::set<std::string> names;
  for (const auto& [inode, lane] : lanes_) names.insert(lane.runtime);
  return names;
}

void ProcessLanes::add_to(ProcessReport& report, std::vector<Notice>& notices,
                          const LaneReading& reading) {
  std::string damage;
  for (auto& entry : lanes_) {
    Lane& lane = entry.second;
    if (lane.file && lane.runtime != report.runtime) continue;
    guard(lane, [&] {
      const LaneWords words = lane.file->copy();
      merge(report, rows_of_lane(decode_lane(words,
                                             lane.baseline ? std::span{*lane.baseline}
                                                           : std::span<const std::uint64_t>{},
                                             reading.limits.has_fixed_buckets()),
                                 reading, admitted_[report.runtime]));
    });
    if (damage.empty()) damage = lane.damage;
    // A lane has no record of a hook that never fired.
    for (Row& row : report.rows) {
      if (row.count == 0 && report.runtime == own_hooks_runtime) row.trapped = 0;
    }
  }
  if (damage.empty()) return;
  report.rows.clear();
  report.calls = {};
  report.lost = {};
  notices.push_back({pid_, "bad_lane",
                     fmt::format("its rows are left out, because its lane cannot be read: {}; "
                                 "--lane off counts by traps instead",
                                 damage)});
}

}  // namespace hookline
