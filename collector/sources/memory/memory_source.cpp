#include "sources/memory/memory_source.h"

#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "base/text.h"
#include "processes/cgroups.h"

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

class MemorySource : public Source {
 public:
  explicit MemorySource(const SourceContext& context) : context_{context} {}

  // A short process may get no other reading.
  void on_scan(Process& process, Scan& /*scan*/) override {
    if (!watched_.contains(process.serial())) poll(process);
  }

  void on_event(Process& process, const ProcessEvent& event) override {
    if (!event.killed_at_bytes) return;
    MemoryUse& use = watched_[process.serial()].use;
    use.was_killed = true;
    if (*event.killed_at_bytes != 0) add_reading(use, event.time, *event.killed_at_bytes);
  }

  void on_end(Process& process, Clock::time_point until) override {
    const auto known = watched_.find(process.serial());
    if (known == watched_.end()) return;
    ended_.push_back(process.serial());
    // Without BPF only the cgroup tells, and not whom it killed. That is the largest process, which
    // this one must be if it held half of the limit.
    auto& [use, cgroup, kills, next_check, ended_at] = known->second;
    ended_at = until;
    if (cgroup && count_kills(cgroup) > kills && !live_thread(process.pid()) &&
        use.resident_bytes >= use.cgroup_limit_bytes.value_or(INT64_MAX) / 2)
      use.was_killed = true;
  }

  // A long watch keeps no history, and so reads only when it is asked.
  void keep_house() override {
    if (!is_long_watch() && Clock::now() >= next_poll_) poll_all();
  }

  void begin_batch(std::span<const Entry> /*entries*/, Batch batch) override {
    if (batch == Batch::running) poll_all();
  }

  void read(EntryReading& reading) override {
    const auto known = watched_.find(reading.entry.process);
    if (known == watched_.end()) return;
    MemoryUse& use = reading.seen.report.memory;
    LevelHistory heap = std::move(use.heap_after_gc);
    use = known->second.use;
    use.heap_after_gc = std::move(heap);
    // It was another program by then.
    if (reading.entry.until && *reading.entry.until < known->second.ended_at)
      use.was_killed = false;
  }

  void forget_ended() override {
    for (const std::uint64_t serial : std::exchange(ended_, {})) watched_.erase(serial);
  }

 private:
  struct Watched {
    MemoryUse use;
    Fd cgroup;  // kept only where it alone can tell of a kill
    std::int64_t kills = 0;
    Clock::time_point next_check;
    Clock::time_point ended_at;
  };

  [[nodiscard]] bool is_long_watch() const { return context_.settings.kernel.shares_tables; }

  void add_reading(MemoryUse& use, Clock::time_point time, std::int64_t bytes) const {
    use.resident_bytes = bytes;
    if (!is_long_watch()) use.resident.add(nanoseconds_at(time), bytes);
  }

  void poll_all() {
    constexpr int rest_for_work = 1000;
    const Nanoseconds work_before = thread_cpu_time();
    for (auto& [pid, process] : context_.tracker.lifecycle().processes()) poll(process);
    next_poll_ = Clock::now() + rest_for_work * (thread_cpu_time() - work_before);
  }

  void poll(const Process& process) {
    const auto resident =
        process.has_open_entry() ? read_resident_bytes(process.thread()) : std::nullopt;
    if (!resident) return;
    const Clock::time_point now = Clock::now();
    Watched& watched = watched_[process.serial()];
    add_reading(watched.use, now, *resident);
    if (watched.cgroup) watched.kills = count_kills(watched.cgroup);
    if (now < watched.next_check) return;
    // A process can be moved, most often as it starts, and a limit can be changed.
    watched.next_check =
        now + std::min<Nanoseconds>(now - process.since(), is_long_watch() ? 60s : 2s);
    std::vector<Fd> cgroups = open_cgroups(process.thread(), "memory");
    const auto limit = lowest_memory_limit(cgroups);
    if (!read_resident_bytes(process.thread())) return;  // an ended process shows the root cgroup
    watched.use.cgroup_limit_bytes = limit;
    watched.cgroup = limit && context_.programs == nullptr ? std::move(cgroups.front()) : Fd{};
    if (watched.cgroup) watched.kills = count_kills(watched.cgroup);
  }

  const SourceContext& context_;
  std::map<std::uint64_t, Watched> watched_;  // these two have the process's serial number
  std::vector<std::uint64_t> ended_;
  Clock::time_point next_poll_;
};

}  // namespace

std::unique_ptr<Source> make_memory_source(const SourceContext& context) {
  return std::make_unique<MemorySource>(context);
}

}  // namespace hookline
