#include "processes/kernel_feed.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <collector.skel.h>

#include <cerrno>
#include <cstring>

#include "base/bytes.h"
#include "base/error.h"
#include "kernel/ring.h"

namespace hookline {
namespace {

constexpr Nanoseconds listing_interval = std::chrono::seconds{30};
constexpr Nanoseconds listing_interval_after_loss = std::chrono::seconds{2};
constexpr size_t more_than_the_ring_holds = 20'000;

std::uint64_t times_skipped(const bpf_program* program) {
  bpf_prog_info info{};
  std::uint32_t size = sizeof info;
  if (bpf_program__autoload(program))
    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
  return info.recursion_misses;
}

ProcessEvent::Kind kind_of_change(unsigned change) {
  using enum ProcessEvent::Kind;
  switch (change) {
    case HL_FORKED: return forked;
    case HL_ENTERED: return entered;
    case HL_EXECED: return executed;
    case HL_MAPPING: return mapping;
    case HL_FIRST_HIT: return first_hit;
    case HL_WANTS_LANE: return wants_lane;
    case HL_MADE_LANE: return made_lane;
    case HL_THREAD_EXITED: return thread_exited;
    default: return exited;
  }
}

ProcessEvent event_of(const hl_exec& record) {
  const hl_process_change& change = record.process;
  return {.kind = kind_of_change(change.change),
          .pid = static_cast<int>(change.pid),
          .time = moment_at(change.time_ns),
          .parent = static_cast<int>(change.parent),
          .shares_memory = change.shares_memory != 0,
          .path = {record.path, strnlen(record.path, sizeof record.path)},
          .inode = record.inode,
          .leader_replaced = change.leader_replaced != 0,
          .thread = static_cast<int>(change.thread),
          .subject = change.subject,
          .runtime = change.runtime,
          .killed_at_bytes = change.killed_for_memory != 0
                                 ? std::optional{std::int64_t{change.peak_pages} * getpagesize()}
                                 : std::nullopt};
}

class KernelFeed : public ProcessFeed {
 public:
  KernelFeed(const Scope& scope, collector_bpf& programs)
      : scope_{scope},
        programs_{programs},
        map_{bpf_map__fd(programs.maps.followed)},
        ring_{bpf_map__fd(programs.maps.changes), [this](std::string_view record) {
                events_.push_back(event_of(record_as<hl_exec>(record)));
                return events_.size() < more_than_the_ring_holds;
              }} {}

  void add(int pid) override {
    const hl_process fresh{};
    if (bpf_map_update_elem(map_, &pid, &fresh, BPF_NOEXIST) != 0 && errno != EEXIST) {
      throw Error{"cannot follow process {}: {} (the limit is {} at once)", pid, reason(errno),
                  bpf_map__max_entries(programs_.maps.followed)};
    }
  }

  void remove(int pid) override { bpf_map_delete_elem(map_, &pid); }

  [[nodiscard]] bool contains(int pid) const override {
    hl_process process{};
    return bpf_map_lookup_elem(map_, &pid, &process) == 0;
  }

  [[nodiscard]] int descriptor() const override { return ring_.descriptor(); }

  std::deque<ProcessEvent> receive() override {
    ring_.read();
    return std::exchange(events_, {});
  }

  // From Linux 7.0 a tracepoint's program can be preempted. Until it goes on, the kernel skips it
  // for every other task on that processor.
  [[nodiscard]] std::uint64_t events_lost() const override {
    std::uint64_t lost = __atomic_load_n(&programs_.bss->changes_lost, __ATOMIC_RELAXED);
    const auto& progs = programs_.progs;
    for (const bpf_program* program :
         {progs.on_fork, progs.on_exec, progs.on_exit, progs.on_cgroup_move})
      lost += times_skipped(program);
    return lost;
  }

  bool wants_listing(Clock::time_point now) override {
    const std::uint64_t lost = events_lost();
    if (!renew_mark() &&
        now - last_listing_ <=
            (lost != lost_at_listing_ ? listing_interval_after_loss : listing_interval))
      return false;
    last_listing_ = now;
    lost_at_listing_ = lost;
    return true;
  }

 private:
  // Tells the kernel which cgroup or executable the scope's path leads to. Returns whether that is
  // a new one.
  bool renew_mark() {
    if (scope_.path.empty()) return false;
    hl_scope_mark& known = programs_.bss->mark;
    try {
      const hl_scope_mark mark = mark_of(scope_);
      if (mark.inode == known.inode && mark.size == known.size) return false;
      known = mark;
      return true;
    } catch (const Error&) {
      if (known.inode == 0) throw;
      return false;  // it may come back
    }
  }

  const Scope& scope_;
  collector_bpf& programs_;
  int map_;
  std::deque<ProcessEvent> events_;
  Ring ring_;
  Clock::time_point last_listing_ = Clock::now();
  std::uint64_t lost_at_listing_ = 0;
};

}  // namespace

std::unique_ptr<ProcessFeed> make_kernel_feed(const Scope& scope, Programs& programs) {
  return std::make_unique<KernelFeed>(scope, programs.skeleton());
}

}  // namespace hookline
