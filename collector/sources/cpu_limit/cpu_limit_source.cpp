#include "sources/cpu_limit/cpu_limit_source.h"

#include <map>

#include "processes/cgroups.h"

namespace hookline {
namespace {

constexpr Nanoseconds limit_search_interval = std::chrono::seconds{1};

class CpuLimitSource : public Source {
 public:
  explicit CpuLimitSource(const SourceContext& context) : context_{context} {}

  void start(Clock::time_point /*time*/) override { keep_house(); }

  // `serve` and `top` have no findings.
  void keep_house() override {
    constexpr int rest_for_work = 1000;
    if (context_.settings.kernel.shares_tables || Clock::now() < next_poll_) return;
    const Nanoseconds work_before = thread_cpu_time();
    for (auto& [pid, process] : context_.tracker.lifecycle().processes()) {
      if (process.has_open_entry()) poll(process);
    }
    next_poll_ = Clock::now() +
                 std::min(limit_search_interval, rest_for_work * (thread_cpu_time() - work_before));
  }

  void on_end(Process& process, Clock::time_point /*until*/) override {
    const auto known = limits_.find(process.serial());
    if (known == limits_.end()) return;
    ended_.push_back(process.serial());
    for (auto& [inode, watched] : known->second)
      watched.last = read_throttling(watched.limit).value_or(watched.last);
  }

  // Of several limits, the one that held it most often.
  void read(EntryReading& reading) override {
    const auto known = limits_.find(reading.entry.process);
    if (known == limits_.end()) return;
    std::optional<CpuPeriods>& worst = reading.seen.report.cpu_periods;
    for (const auto& [inode, watched] : known->second) {
      const CpuPeriods gained{
          static_cast<std::uint64_t>(watched.last.periods - watched.first.periods),
          static_cast<std::uint64_t>(watched.last.throttled_periods -
                                     watched.first.throttled_periods)};
      if (gained.throttled <= gained.all && (!worst || gained.throttled > worst->throttled))
        worst = gained;
    }
  }

  void forget_ended() override {
    for (const std::uint64_t serial : std::exchange(ended_, {})) limits_.erase(serial);
  }

 private:
  struct Watched {
    CpuLimit limit;
    Throttling first;
    Throttling last;
  };

  void poll(const Process& process) {
    for (CpuLimit& limit : find_cpu_limits(process.thread()).value_or(std::vector<CpuLimit>{})) {
      const std::optional<Throttling> totals = read_throttling(limit);
      if (!totals) continue;
      const std::uint64_t inode = limit.inode;
      limits_[process.serial()]
          .try_emplace(inode, Watched{std::move(limit), *totals, *totals})
          .first->second.last = *totals;
    }
  }

  const SourceContext& context_;
  // By the process's serial number, and then by the cgroup's inode.
  std::map<std::uint64_t, std::map<std::uint64_t, Watched>> limits_;
  std::vector<std::uint64_t> ended_;
  Clock::time_point next_poll_;
};

}  // namespace

std::unique_ptr<Source> make_cpu_limit_source(const SourceContext& context) {
  return std::make_unique<CpuLimitSource>(context);
}

}  // namespace hookline
