#include "kernel/stack_tables.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <collector.skel.h>
#include <fcntl.h>

#include <cerrno>

#include "base/error.h"

namespace hookline {
namespace {

Fd share_map(const bpf_map* map) {
  Fd own{fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0)};
  if (!own) throw Error{"cannot keep a BPF map open: {}", reason(errno)};
  return own;
}

template <typename Value, typename Key>
std::optional<Value> value_in(const Fd& map, Key key) {
  Value value{};
  return bpf_map_lookup_elem(map.get(), &key, &value) == 0 ? std::optional{value} : std::nullopt;
}

}  // namespace

StackTables::StackTables(const collector_bpf& programs)
    : stacks_{share_map(programs.maps.stacks)},
      text_frames_{share_map(programs.maps.text_frames)} {}

std::optional<hl_stack> StackTables::stack(std::uint32_t number) const {
  return value_in<hl_stack>(stacks_, number);
}

std::optional<hl_text_frame> StackTables::text_frame(std::uint64_t key) const {
  return value_in<hl_text_frame>(text_frames_, key);
}

}  // namespace hookline
