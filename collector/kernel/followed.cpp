#include "kernel/followed.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <collector.skel.h>

#include <cerrno>

#include "base/error.h"

namespace hookline {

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

std::uint64_t Followed::changes_lost() const {
  return __atomic_load_n(&programs_.bss->changes_lost, __ATOMIC_RELAXED);
}

}  // namespace hookline
