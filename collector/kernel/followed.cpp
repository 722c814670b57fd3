#include "kernel/followed.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <collector.skel.h>

#include <cerrno>

#include "base/error.h"

namespace hookline {
namespace {

std::uint64_t times_skipped(const bpf_program* program) {
  bpf_prog_info info{};
  std::uint32_t size = sizeof info;
  if (bpf_program__autoload(program))
    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
  return info.recursion_misses;
}

}  // namespace

Followed::Followed(collector_bpf& programs)
    : programs_{programs},
      map_{bpf_map__fd(programs.maps.followed)},
      ring_{bpf_map__fd(programs.maps.changes), [this](std::string_view record) {
              constexpr size_t more_than_the_ring_holds = 20'000;
              changes_.push_back(record_as<hl_exec>(record));
              return changes_.size() < more_than_the_ring_holds;
            }} {}

void Followed::add(int pid) const {
  const hl_process fresh{};
  if (bpf_map_update_elem(map_, &pid, &fresh, BPF_NOEXIST) != 0 && errno != EEXIST) {
    throw Error{"cannot follow process {}: {} (the limit is {} at once)", pid, reason(errno),
                bpf_map__max_entries(programs_.maps.followed)};
  }
}

void Followed::remove(int pid) const { bpf_map_delete_elem(map_, &pid); }

bool Followed::contains(int pid) const {
  hl_process process{};
  return bpf_map_lookup_elem(map_, &pid, &process) == 0;
}

void Followed::set_mark(const hl_scope_mark& mark) const { programs_.bss->mark = mark; }

int Followed::descriptor() const { return ring_.descriptor(); }

void Followed::receive() { ring_.read(); }

std::optional<hl_exec> Followed::next_change() {
  if (changes_.empty()) return std::nullopt;
  const hl_exec change = changes_.front();
  changes_.pop_front();
  return change;
}

// From Linux 7.0 a tracepoint's program can be preempted. Until it goes on, the kernel skips it for
// every other task on that processor.
std::uint64_t Followed::changes_lost() const {
  std::uint64_t lost = __atomic_load_n(&programs_.bss->changes_lost, __ATOMIC_RELAXED);
  const auto& progs = programs_.progs;
  for (const bpf_program* program :
       {progs.on_fork, progs.on_exec, progs.on_exit, progs.on_cgroup_move})
    lost += times_skipped(program);
  return lost;
}

}  // namespace hookline
