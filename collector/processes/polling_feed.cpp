#include "processes/polling_feed.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>
#include <map>

#include "base/error.h"
#include "processes/proc.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

// The shortest time between two polls, and by how much that time exceeds the work of one.
struct PollingRate {
  Nanoseconds shortest;
  int price;
};
constexpr PollingRate rate_for_a_command{4ms, 100};
constexpr PollingRate rate_for_a_service{250ms, 1000};
constexpr Nanoseconds longest_between_polls = 10s;

// The kernel keeps the start in ticks, so this is the latest moment of that tick.
Clock::time_point start_of(int pid) {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const Nanoseconds start =
      static_cast<long>(read_start_ticks(pid) + 1) * (Nanoseconds{1s} / sysconf(_SC_CLK_TCK));
  return Clock::now() -
         std::max(std::chrono::seconds{uptime.tv_sec} + Nanoseconds{uptime.tv_nsec} - start, 0ns);
}

class PollingFeed : public ProcessFeed {
 public:
  explicit PollingFeed(const Scope& scope)
      : scope_{scope},
        rate_{scope.kind == HL_DESCENDANTS ? rate_for_a_command : rate_for_a_service} {
    if (!exits_) throw Error{"cannot open an epoll descriptor: {}", reason(errno)};
  }

  // Another user's process cannot be read.
  [[nodiscard]] bool can_follow(int pid) const override { return read_executable_inode(pid) != 0; }

  // A process that gets no pidfd, as when descriptors are short, has its exit found by polling.
  void add(int pid) override {
    if (followed_.contains(pid)) return;
    Fd handle{syscall(SYS_pidfd_open, pid, 0)};
    epoll_event wanted{.events = EPOLLIN, .data = {.fd = pid}};
    if (epoll_ctl(exits_.get(), EPOLL_CTL_ADD, handle.get(), &wanted) != 0) handle.reset();
    followed_.emplace(pid, Followed{std::move(handle), read_executable_inode(pid), Clock::now()});
  }

  void remove(int pid) override { followed_.erase(pid); }

  [[nodiscard]] bool contains(int pid) const override {
    const auto found = followed_.find(pid);
    if (found == followed_.end()) return false;
    pollfd exit{found->second.handle.get(), POLLIN, 0};
    return found->second.handle ? ::poll(&exit, 1, 0) == 0 : kill(pid, 0) == 0 || errno != ESRCH;
  }

  [[nodiscard]] int descriptor() const override { return exits_.get(); }
  [[nodiscard]] Clock::time_point next_deadline() const override { return next_poll_; }

  bool check(int pid) override {
    const auto known = followed_.find(pid);
    if (known == followed_.end()) return false;
    const Clock::time_point earliest = std::exchange(known->second.checked, Clock::now());
    const std::uint64_t executable = read_executable_inode(pid);
    if (executable == 0 || std::exchange(known->second.executable, executable) == executable)
      return false;
    report_exec(pid, earliest);
    return true;
  }

  std::deque<ProcessEvent> receive() override {
    std::array<epoll_event, 256> ready{};
    const int count = epoll_wait(exits_.get(), ready.data(), ready.size(), 0);
    for (int at = 0; at < count; ++at) dismiss(ready.at(static_cast<size_t>(at)).data.fd);
    if (Clock::now() >= next_poll_) {
      const Nanoseconds work_before = thread_cpu_time();
      std::vector<int> gone;
      for (const auto& [pid, known] : followed_)
        known.handle || contains(pid) ? static_cast<void>(check(pid)) : gone.push_back(pid);
      for (const int pid : gone) dismiss(pid);
      if (scope_.kind != HL_NAMED) find_members();
      next_poll_ = Clock::now() + std::clamp(rate_.price * (thread_cpu_time() - work_before),
                                             rate_.shortest, longest_between_polls);
    }
    return std::exchange(events_, {});
  }

 private:
  struct Followed {
    Fd handle;
    std::uint64_t executable;
    Clock::time_point checked;
  };

  void dismiss(int pid) {
    remove(pid);
    events_.push_back({ProcessEvent::Kind::exited, pid, Clock::now()});
  }

  void report_exec(int pid, Clock::time_point time) {
    events_.push_back({.kind = ProcessEvent::Kind::executed,
                       .pid = pid,
                       .time = time,
                       .path = read_link(fmt::format("/proc/{}/exe", pid)).value_or(""),
                       .inode = followed_.at(pid).executable});
  }

  void find_members() {
    std::vector<int> known;
    known.reserve(followed_.size());
    for (const auto& [pid, process] : followed_) known.push_back(pid);
    const std::vector<int> listed = members_of(scope_, known);
    const std::set<int> members{listed.begin(), listed.end()};
    for (const int pid : known) {
      if (!scope_.path.empty() && !members.contains(pid)) dismiss(pid);
    }
    for (const int pid : members) {
      if (followed_.contains(pid) || !can_follow(pid)) continue;
      add(pid);
      const Clock::time_point start = start_of(pid);
      start > made_ ? report_exec(pid, start)
                    : events_.push_back({ProcessEvent::Kind::entered, pid, Clock::now()});
    }
  }

  const Scope& scope_;
  PollingRate rate_;
  Clock::time_point made_ = Clock::now();
  Clock::time_point next_poll_ = made_ + rate_.shortest;
  Fd exits_{epoll_create1(EPOLL_CLOEXEC)};
  std::map<int, Followed> followed_;

  std::deque<ProcessEvent> events_;
};

}  // namespace

std::unique_ptr<ProcessFeed> make_polling_feed(const Scope& scope) {
  return std::make_unique<PollingFeed>(scope);
}

}  // namespace hookline
