#include "kernel/links.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>

#include "base/error.h"
#include "base/text.h"
#include "kernel/shield.h"

namespace hookline {
namespace {

// The uprobe_multi arm of BPF_LINK_CREATE, which libbpf 1.1 does not wrap.
struct MultiLinkRequest {
  std::uint32_t program = 0;
  std::uint32_t target = 0;
  std::uint32_t attach_type = uprobe_multi_attach_type;
  std::uint32_t link_flags = 0;
  const char* path = nullptr;
  const std::uint64_t* offsets = nullptr;
  const std::uint64_t* semaphore_offsets = nullptr;
  const std::uint64_t* cookies = nullptr;
  std::uint32_t count = 0;
  std::uint32_t flags = 0;
  std::int32_t pid = 0;
  std::uint32_t unused = 0;
};
static_assert(sizeof(MultiLinkRequest) == 64 && offsetof(MultiLinkRequest, pid) == 56);

Fd link_multi(int program, const std::string& path, int pid, std::span<const Uprobe> uprobes) {
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> semaphore_offsets;
  std::vector<std::uint64_t> cookies;
  for (const Uprobe& uprobe : uprobes) {
    offsets.push_back(uprobe.offset);
    semaphore_offsets.push_back(uprobe.semaphore_offset);
    cookies.push_back(uprobe.cookie);
  }
  MultiLinkRequest request{.program = static_cast<std::uint32_t>(program),
                           .path = path.c_str(),
                           .offsets = offsets.data(),
                           .semaphore_offsets = semaphore_offsets.data(),
                           .cookies = cookies.data(),
                           .count = static_cast<std::uint32_t>(uprobes.size()),
                           .pid = pid};
  Fd link;
  run_shielded([&] { link = Fd{syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)}; });
  return link;
}

std::optional<std::uint32_t> perf_uprobe_type() {
  static const auto type = parse_integer<std::uint32_t>(
      trim(read_start("/sys/bus/event_source/devices/uprobe/type", 32).value_or("")));
  return type;
}

// The link holds the perf event, so the event's own descriptor can go.
Fd link_perf(int program, const std::string& path, int pid, const Uprobe& uprobe) {
  constexpr unsigned semaphore_shift = 32;
  if (uprobe.semaphore_offset >> semaphore_shift != 0) {
    errno = EOVERFLOW;
    return {};
  }
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = perf_uprobe_type().value_or(UINT32_MAX);
  event.config = uprobe.semaphore_offset << semaphore_shift;
  event.uprobe_path = reinterpret_cast<std::uintptr_t>(path.c_str());
  event.probe_offset = uprobe.offset;
  bpf_link_create_opts options{};
  options.sz = sizeof options;
  options.perf_event.bpf_cookie = uprobe.cookie;
  Fd link;
  run_shielded([&] {
    // An event for every process must name a CPU, but its BPF program runs on all of them.
    const Fd perf{pid == every_process
                      ? syscall(SYS_perf_event_open, &event, -1, 0, -1, PERF_FLAG_FD_CLOEXEC)
                      : syscall(SYS_perf_event_open, &event, pid, -1, -1, PERF_FLAG_FD_CLOEXEC)};
    if (perf) link = Fd{bpf_link_create(program, perf.get(), BPF_PERF_EVENT, &options)};
  });
  return link;
}

}  // namespace

std::string_view name_of(Backend backend) {
  return backend == Backend::perf ? "perf" : "uprobe-multi";
}

Fd load_empty_program(Backend backend) {
  const std::array<bpf_insn, 2> return_zero{
      {{BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, 0}, {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}}};
  bpf_prog_load_opts options{};
  options.sz = sizeof options;
  if (backend == Backend::uprobe_multi)
    options.expected_attach_type = static_cast<bpf_attach_type>(uprobe_multi_attach_type);
  return Fd{bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "Dual BSD/GPL", return_zero.data(),
                          return_zero.size(), &options)};
}

bool kernel_has_uprobe_multi() {
  const Fd program = load_empty_program(Backend::uprobe_multi);
  if (!program) return false;

  // A folder is refused with EBADF only by a kernel that knows this link. The fix for the PID
  // filter came with an earlier check, which refuses a negative PID.
  const std::array<Uprobe, 1> anywhere{};
  const auto fails_with = [&](int pid, int error_number) {
    return !link_multi(program.get(), "/", pid, anywhere) && errno == error_number;
  };
  return fails_with(0, EBADF) && fails_with(-1, EINVAL);
}

bool kernel_has_perf_uprobes() { return perf_uprobe_type().has_value(); }

std::vector<Fd> link_uprobes(Backend backend, int program, const Fd& file, int pid,
                             std::span<const Uprobe> uprobes) {
  std::vector<Fd> links;
  while (!uprobes.empty()) {
    const bool all_at_once = backend == Backend::uprobe_multi;
    Fd link = all_at_once ? link_multi(program, file.path(), pid, uprobes)
                          : link_perf(program, file.path(), pid, uprobes.front());
    if (!link) {
      const int failure = errno;
      std::ranges::for_each(links, close_shielded);
      if (failure == ESRCH) return {};
      const char* advice = failure == EINVAL
                               ? " (another tracer may hold a probe there without its semaphore)"
                           : failure == EMFILE ? " (raise the hard limit of open files)"
                                               : " (see hookline doctor)";
      throw Error{"{}{}", reason(failure), advice};
    }
    links.push_back(std::move(link));
    uprobes = uprobes.subspan(all_at_once ? uprobes.size() : 1);
  }
  return links;
}

}  // namespace hookline
