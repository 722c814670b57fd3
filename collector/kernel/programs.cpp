#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <collector.skel.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>

#include "base/error.h"
#include "kernel/rights.h"
#include "kernel/struct_offsets.h"

namespace hookline {
namespace {

int print_if_debugging(libbpf_print_level level, const char* format, va_list values) {
  static const bool debugging = std::getenv("HOOKLINE_DEBUG") != nullptr;
  return debugging && level != LIBBPF_DEBUG ? std::vfprintf(stderr, format, values) : 0;
}

std::uint32_t pid_namespace_inode() {
  struct stat status {};
  if (stat("/proc/self/ns/pid", &status) != 0)
    throw Error{"cannot examine /proc/self/ns/pid: {}", reason(errno)};
  return static_cast<std::uint32_t>(status.st_ino);
}

hl_kernel_offsets kernel_offsets() {
  std::ifstream btf{kernel_btf_path, std::ios::binary};
  if (!btf) {
    throw Error{"cannot read {}: {}; mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF",
                kernel_btf_path, reason(errno)};
  }
  return read_kernel_offsets(btf);
}

void configure(collector_bpf& object, const KernelSettings& settings, Backend backend,
               bool may_sleep) {
  std::random_device entropy;
  object.rodata->hash_seed = std::uniform_int_distribution<std::uint64_t>{}(entropy);
  object.rodata->max_rows_per_event = settings.max_rows;
  object.rodata->may_sleep = may_sleep;
  object.rodata->pid_namespace_inode = pid_namespace_inode();
  object.rodata->follow_children = settings.follow_children;
  object.rodata->collector_pid = static_cast<std::uint32_t>(getpid());
  object.rodata->collector_seccomp_filters = own_seccomp_filters();

  // Room for two events at their cap, beside everybody's few ordinary rows.
  const std::uint32_t rows = 2 * settings.max_rows + 12'000;
  bpf_map__set_max_entries(object.maps.rows, rows);
  bpf_map__set_max_entries(object.maps.texts, rows);
  bpf_map__set_max_entries(object.maps.histograms, 2 * rows);

  if (may_sleep) bpf_program__set_flags(object.progs.on_probe, BPF_F_SLEEPABLE);
  if (backend == Backend::uprobe_multi) {
    bpf_program__set_expected_attach_type(object.progs.on_probe,
                                          static_cast<bpf_attach_type>(uprobe_multi_attach_type));
  }
}

std::string why_not_loaded(int error_number) {
  if (error_number == EPERM) {
    return "a user namespace, a seccomp filter, a security module or kernel lockdown may forbid it";
  }
  return "hookline needs Linux 5.15 or later; HOOKLINE_DEBUG=1 shows the kernel's log";
}

void store(const bpf_map* map, std::uint32_t key, const void* value) {
  if (bpf_map_update_elem(bpf_map__fd(map), &key, value, BPF_ANY) != 0) {
    throw Error{"cannot write to BPF map '{}', which holds {} entries: {}", bpf_map__name(map),
                bpf_map__max_entries(map), reason(errno)};
  }
}

template <typename T>
std::string bytes_of(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace

Backend choose_backend(std::optional<Backend> forced) {
  if (const std::string missing = missing_capabilities({Capability::bpf, Capability::perfmon});
      !missing.empty()) {
    throw Error{
        "cannot load BPF programs: permission denied (needs {}; use sudo, or see hookline doctor)",
        missing};
  }
  if (forced != Backend::perf && kernel_has_uprobe_multi()) return Backend::uprobe_multi;
  if (forced == Backend::uprobe_multi) {
    throw Error{
        "this kernel has no uprobe_multi that filters by process (Linux 6.10); drop --backend"};
  }
  if (!kernel_has_perf_uprobes()) {
    throw Error{
        "cannot find uprobes in /sys/bus/event_source; mount /sys, or use a kernel with "
        "CONFIG_UPROBE_EVENTS"};
  }
  if (!has_capability(Capability::sys_admin)) {
    throw Error{
        "cannot attach by perf events: permission denied (needs CAP_SYS_ADMIN, or uprobe_multi "
        "from Linux 6.10; see hookline doctor)"};
  }
  return Backend::perf;
}

Programs::Skeleton Programs::load(const KernelSettings& settings, Backend backend) {
  libbpf_set_print(print_if_debugging);
  const hl_kernel_offsets offsets = kernel_offsets();
  int error_number = 0;
  // A program that may sleep (Linux 6.1) can read a string on a page that nothing has touched.
  for (const bool may_sleep : {true, false}) {
    Skeleton skeleton{collector_bpf__open(), collector_bpf__destroy};
    if (!skeleton) throw Error{"cannot open the built-in BPF programs: {}", reason(errno)};
    configure(*skeleton, settings, backend, may_sleep);
    skeleton->rodata->offsets = offsets;
    const int result = collector_bpf__load(skeleton.get());
    if (result == 0) return skeleton;
    if (error_number == 0) error_number = -result;
  }
  throw Error{"cannot load BPF programs: {} ({})", reason(error_number),
              why_not_loaded(error_number)};
}

Programs::Programs(const KernelSettings& settings)
    : backend_{choose_backend(settings.backend)},
      skeleton_{load(settings, backend_)},
      counters_{{.rows = bpf_map__fd(skeleton_->maps.rows),
                 .histograms = bpf_map__fd(skeleton_->maps.histograms),
                 .texts = bpf_map__fd(skeleton_->maps.texts),
                 .spans = bpf_map__fd(skeleton_->maps.spans),
                 .losses = bpf_map__fd(skeleton_->maps.losses)}},
      ring_{nullptr, ring_buffer__free},
      board_{nullptr, [](hl_board* page) { munmap(page, sizeof *page); }} {
  const auto keep_change = [](void* changes, void* data, size_t size) {
    hl_exec& change = static_cast<std::deque<hl_exec>*>(changes)->emplace_back();
    std::memcpy(&change, data, std::min(size, sizeof change));
    return 0;
  };
  ring_.reset(
      ring_buffer__new(bpf_map__fd(skeleton_->maps.changes), keep_change, &changes_, nullptr));
  if (!ring_) throw Error{"cannot map the BPF ring buffer: {}", reason(errno)};

  void* page = mmap(nullptr, sizeof(hl_board), PROT_READ, MAP_SHARED, board_descriptor(), 0);
  if (page == MAP_FAILED) throw Error{"cannot map a BPF array: {}", reason(errno)};
  board_.reset(static_cast<hl_board*>(page));

  attach_tracepoint("sched_process_fork", skeleton_->progs.on_fork);
  attach_tracepoint("sched_process_exec", skeleton_->progs.on_exec);
  attach_tracepoint("sched_process_exit", skeleton_->progs.on_exit);
}

void Programs::attach_tracepoint(const char* name, const bpf_program* program) {
  if (!tracepoints_.emplace_back(bpf_raw_tracepoint_open(name, bpf_program__fd(program)))) {
    throw Error{"cannot attach to tracepoint {}: {} (see hookline doctor)", name, reason(errno)};
  }
}

int Programs::board_descriptor() const { return bpf_map__fd(skeleton_->maps.board); }

void Programs::watch_signals_to(int pid) {
  skeleton_->bss->command_pid = static_cast<std::uint32_t>(pid);
  attach_tracepoint("signal_generate", skeleton_->progs.on_signal);
}

Clock::time_point Programs::last_signalled(int number) const {
  return Clock::time_point{Nanoseconds{__atomic_load_n(
      &skeleton_->bss->command_signalled_ns[number % HL_SIGNALS], __ATOMIC_RELAXED)}};
}

Programs::~Programs() = default;

std::uint32_t Programs::describe_site(hl_site site, std::span<const hl_argument> arguments) {
  auto list = argument_lists_.find(bytes_of(arguments));
  if (list == argument_lists_.end()) {
    const std::uint32_t first = argument_count_;
    for (const hl_argument& argument : arguments)
      store(skeleton_->maps.arguments, argument_count_++, &argument);
    list = argument_lists_.emplace(bytes_of(arguments), first).first;
  }
  site.first_argument = list->second;

  const std::string key = bytes_of(std::span{&site, 1});
  if (const auto known = sites_.find(key); known != sites_.end()) return known->second;
  const auto number = static_cast<std::uint32_t>(sites_.size());
  store(skeleton_->maps.sites, number, &site);
  return sites_[key] = number;
}

std::vector<Fd> Programs::link(const Fd& file, int pid, std::span<const Uprobe> uprobes) const {
  return link_uprobes(backend_, bpf_program__fd(skeleton_->progs.on_probe), file, pid, uprobes);
}

void Programs::set_counting(bool counting) {
  __atomic_store_n(&skeleton_->bss->counting, counting, __ATOMIC_SEQ_CST);
}

void Programs::evict_spans_if_full() {
  if (__atomic_exchange_n(&skeleton_->bss->spans_full, 0, __ATOMIC_RELAXED) != 0)
    counters_.evict_spans();
}

void Programs::follow(int pid) {
  const __u8 present = 1;
  store(skeleton_->maps.followed, static_cast<std::uint32_t>(pid), &present);
}

bool Programs::follows(int pid) const {
  __u8 present = 0;
  return bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.followed), &pid, &present) == 0;
}

int Programs::changes_descriptor() const { return ring_buffer__epoll_fd(ring_.get()); }

std::optional<hl_exec> Programs::next_change() {
  if (changes_.empty()) ring_buffer__consume(ring_.get());
  if (changes_.empty()) return std::nullopt;
  const hl_exec change = changes_.front();
  changes_.pop_front();
  return change;
}

std::uint64_t Programs::changes_lost() const {
  return __atomic_load_n(&skeleton_->bss->changes_lost, __ATOMIC_RELAXED);
}

}  // namespace hookline
