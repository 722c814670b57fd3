#include "sources/memory/memory_source.h"

#include <fmt/format.h>
#include <unistd.h>

#include <map>
#include <memory>

#include "base/text.h"
#include "processes/cgroups.h"
#include "processes/proc.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

std::optional<std::int64_t> read_resident_bytes(int thread) {
  const std::string text = read_start(fmt::format("/proc/{}/statm", thread), 128).value_or("");
  const std::vector<std::string_view> pages = split(text, ' ');
  const std::int64_t resident =
      pages.size() > 1 ? parse_integer<std::int64_t>(pages[1]).value_or(0) : 0;
  return resident == 0 ? std::nullopt : std::optional{resident * getpagesize()};
}

std::optional<std::int64_t> lowest_memory_limit(const std::vector<Fd>& cgroups) {
  constexpr std::int64_t none_in_version_1 = INT64_MAX / 2;
  std::int64_t lowest = none_in_version_1;
  for (const Fd& cgroup : cgroups) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"})
      lowest = std::min(lowest, read_cgroup_number(cgroup, file).value_or(lowest));
  }
  return lowest < none_in_version_1 ? std::optional{lowest} : std::nullopt;
}

std::int64_t count_kills(const Fd& cgroup) {
  return read_cgroup_number(cgroup, "memory.events", "oom_kill")
      .value_or(read_cgroup_number(cgroup, "memory.oom_control", "oom_kill").value_or(0));
}

// A runtime's entry goes on if a later program of its process has that runtime too.
void append(MemoryUse& use, const MemoryUse& later) {
  for (const LevelSlice& slice : later.resident.slices) {
    use.resident.add(slice.at_ns, slice.low);
    use.resident.add(slice.at_ns, slice.high);
  }
  if (later.resident_bytes) use.resident_bytes = later.resident_bytes;
  use.cgroup_limit_bytes = later.cgroup_limit_bytes;
  use.was_killed = later.was_killed;
}

// Which entry stands for the whole process: a stock runtime's if there is one, and then the first.
auto rank_of(const Entry& entry) {
  return std::pair{entry.runtime == own_hooks_runtime, entry.order};
}

class MemorySource : public Source {
 public:
  explicit MemorySource(const SourceContext& context) : context_{context} {}

  // A short process may get no other reading.
  void on_scan(Process& process, Scan& /*scan*/) override {
    const auto known = watched_.find(process.serial());
    Limits limits;
    if (known == watched_.end() || !known->second.use.resident_bytes) poll(process, limits);
  }

  void on_event(Process& process, const ProcessEvent& event) override {
    if (event.kind == ProcessEvent::Kind::executed) end_program(process, event.time);
    if (!event.killed_at_bytes) return;
    MemoryUse& use = watched_[process.serial()].use;
    use.was_killed = true;
    if (*event.killed_at_bytes != 0) add_reading(use, event.time, *event.killed_at_bytes);
  }

  void on_end(Process& process, Clock::time_point /*until*/) override {
    const auto known = watched_.find(process.serial());
    if (known == watched_.end()) return;
    ended_.push_back(process.serial());
    // Without BPF only the cgroup tells, and not whom it killed. That is the largest process, which
    // this one must be if it held half of the limit.
    Watched& watched = known->second;
    MemoryUse& use = watched.use;
    if (watched.cgroup && count_kills(*watched.cgroup) > watched.kills &&
        !live_thread(process.pid()) &&
        use.resident_bytes >= use.cgroup_limit_bytes.value_or(INT64_MAX) / 2)
      use.was_killed = true;
  }

  // A long watch keeps no history, and so reads only when it is asked.
  void keep_house() override {
    if (!is_long_watch() && Clock::now() >= next_poll_) poll_all();
  }

  void begin_batch(std::span<const Entry> entries, Batch batch) override {
    if (batch == Batch::running) poll_all();
    best_ranks_.clear();
    for (const Entry& entry : entries) {
      const auto known = watched_.find(entry.process);
      if (entry.order == 0 || known == watched_.end() || !known->second.runs(entry)) continue;
      auto& best = best_ranks_.try_emplace(entry.process, rank_of(entry)).first->second;
      best = std::min(best, rank_of(entry));
    }
  }

  void read(EntryReading& reading) override {
    const Entry& entry = reading.entry;
    const auto known = watched_.find(entry.process);
    if (known == watched_.end()) return;
    const Watched& watched = known->second;
    MemoryUse& use = reading.seen.report.memory;
    if (const auto earlier = watched.earlier.find(entry.runtime); earlier != watched.earlier.end())
      append(use, earlier->second);
    if (!watched.runs(entry)) return;
    append(use, watched.use);
    const auto best = best_ranks_.find(entry.process);
    use.is_repeated = best != best_ranks_.end() && best->second != rank_of(entry);
  }

  void forget_ended() override {
    for (const std::uint64_t serial : std::exchange(ended_, {})) watched_.erase(serial);
  }

 private:
  struct Limit {
    bool is_known;  // a process's root may hide its cgroup, which another in it shows
    std::optional<std::int64_t> bytes;
    std::shared_ptr<const Fd> cgroup;  // kept only where it alone can tell of a kill
  };

  // What one round of polls has read, by the text of /proc/PID/cgroup.
  using Limits = std::map<std::string, Limit>;

  struct Watched {
    MemoryUse use;                             // by the program that it runs now
    std::map<std::string, MemoryUse> earlier;  // by the runtimes of the programs before that
    Clock::time_point executed_at;
    std::shared_ptr<const Fd> cgroup;
    std::int64_t kills = 0;
    Clock::time_point next_check;

    [[nodiscard]] bool runs(const Entry& entry) const {
      return !entry.until || *entry.until > executed_at;
    }
  };

  [[nodiscard]] bool is_long_watch() const { return context_.settings.kernel.shares_tables; }

  void add_reading(MemoryUse& use, Clock::time_point time, std::int64_t bytes) const {
    use.resident_bytes = bytes;
    if (!is_long_watch()) use.resident.add(nanoseconds_at(time), bytes);
  }

  void end_program(const Process& process, Clock::time_point time) {
    const auto known = watched_.find(process.serial());
    if (known == watched_.end()) return;
    Watched& watched = known->second;
    MemoryUse ended =
        std::exchange(watched.use, {.cgroup_limit_bytes = watched.use.cgroup_limit_bytes});
    // The event may be late, and the readings since its time are of the next program.
    std::vector<LevelSlice>& slices = ended.resident.slices;
    const auto is_later = [&](const LevelSlice& slice) {
      return slice.at_ns >= nanoseconds_at(time);
    };
    if (std::erase_if(slices, is_later) != 0)
      ended.resident_bytes = slices.empty() ? std::nullopt : std::optional{slices.back().high};
    for (const Entry& entry : process.entries()) {
      if (watched.runs(entry)) append(watched.earlier[entry.runtime], ended);
    }
    watched.executed_at = time;
    watched.next_check = {};
  }

  void poll_all() {
    constexpr int rest_for_work = 1000;
    const Nanoseconds work_before = thread_cpu_time();
    Limits limits;
    for (auto& [pid, process] : context_.tracker.lifecycle().processes()) poll(process, limits);
    next_poll_ = Clock::now() + rest_for_work * (thread_cpu_time() - work_before);
  }

  void poll(const Process& process, Limits& limits) {
    const auto resident =
        process.has_open_entry() ? read_resident_bytes(process.thread()) : std::nullopt;
    if (!resident) return;
    const Clock::time_point now = Clock::now();
    Watched& watched = watched_[process.serial()];
    add_reading(watched.use, now, *resident);
    if (now >= watched.next_check) {
      // A process can be moved, most often as it starts, and a limit can be changed.
      watched.next_check =
          now + std::min<Nanoseconds>(now - process.since(), is_long_watch() ? 60s : 2s);
      check_limit(process.thread(), watched, limits);
    }
    if (watched.cgroup) watched.kills = count_kills(*watched.cgroup);
  }

  void check_limit(int thread, Watched& watched, Limits& limits) const {
    const std::string membership = read_membership(thread);
    const auto known = limits.find(membership);
    const Limit limit = known != limits.end() ? known->second : read_limit(thread, membership);
    if (!read_resident_bytes(thread)) return;  // an ended process shows the root cgroup
    if (limit.is_known) limits.emplace(membership, limit);
    watched.use.cgroup_limit_bytes = limit.bytes;
    watched.cgroup = limit.cgroup;
  }

  [[nodiscard]] Limit read_limit(int thread, std::string_view membership) const {
    std::vector<Fd> cgroups = open_cgroups(thread, membership, "memory");
    Limit limit{!cgroups.empty(), lowest_memory_limit(cgroups), nullptr};
    if (limit.bytes && context_.programs == nullptr)
      limit.cgroup = std::make_shared<Fd>(std::move(cgroups.front()));
    return limit;
  }

  const SourceContext& context_;
  std::map<std::uint64_t, Watched> watched_;  // these two have the process's serial number
  std::vector<std::uint64_t> ended_;
  std::map<std::uint64_t, std::pair<bool, std::uint64_t>> best_ranks_;  // of a batch, by process
  Clock::time_point next_poll_;
};

}  // namespace

std::unique_ptr<Source> make_memory_source(const SourceContext& context) {
  return std::make_unique<MemorySource>(context);
}

}  // namespace hookline
