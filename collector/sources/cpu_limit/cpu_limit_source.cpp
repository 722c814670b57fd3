#include "sources/cpu_limit/cpu_limit_source.h"

#include <map>

#include "processes/cgroups.h"

namespace hookline {
namespace {

constexpr Nanoseconds limit_search_interval = std::chrono::seconds{1};

// Nothing once the cgroup has been removed.
std::optional<CpuPeriods> read_periods(const Fd& cgroup) {
  const auto all = read_cgroup_number(cgroup, "cpu.stat", "nr_periods");
  const auto throttled = read_cgroup_number(cgroup, "cpu.stat", "nr_throttled");
  if (!all || !throttled) return std::nullopt;
  return CpuPeriods{static_cast<std::uint64_t>(*all), static_cast<std::uint64_t>(*throttled)};
}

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
    for (auto& [inode, limit] : known->second)
      limit.last = read_periods(limit.cgroup).value_or(limit.last);
  }

  // Of several limits, the one that held it most often.
  void read(EntryReading& reading) override {
    const auto known = limits_.find(reading.entry.process);
    if (known == limits_.end()) return;
    std::optional<CpuPeriods>& worst = reading.seen.report.cpu_periods;
    for (const auto& [inode, limit] : known->second) {
      const CpuPeriods gained{limit.last.all - limit.first.all,
                              limit.last.throttled - limit.first.throttled};
      if (gained.throttled <= gained.all && (!worst || gained.throttled > worst->throttled))
        worst = gained;
    }
  }

  void forget_ended() override {
    for (const std::uint64_t serial : std::exchange(ended_, {})) limits_.erase(serial);
  }

 private:
  struct Limit {
    Fd cgroup;
    CpuPeriods first;
    CpuPeriods last;
  };

  void poll(const Process& process) {
    for (Fd& cgroup : open_cgroups(process.thread(), "cpu")) {
      const auto periods = read_cpu_quota(cgroup) ? read_periods(cgroup) : std::nullopt;
      if (!periods) continue;
      const std::uint64_t inode = version_of(cgroup).inode;
      limits_[process.serial()]
          .try_emplace(inode, Limit{std::move(cgroup), *periods, *periods})
          .first->second.last = *periods;
    }
  }

  const SourceContext& context_;
  // By the process's serial number, and then by the cgroup's inode.
  std::map<std::uint64_t, std::map<std::uint64_t, Limit>> limits_;
  std::vector<std::uint64_t> ended_;
  Clock::time_point next_poll_;
};

}  // namespace

std::unique_ptr<Source> make_cpu_limit_source(const SourceContext& context) {
  return std::make_unique<CpuLimitSource>(context);
}

}  // namespace hookline
