#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <collector.skel.h>
#include <sys/mman.h>

#include <cerrno>
#include <thread>

#include "base/error.h"
#include "base/rights.h"
#include "base/text.h"

namespace hookline {

Programs::Programs(const KernelSettings& settings)
    : backend_{choose_backend(settings.backend)},
      skeleton_{load_programs(settings, backend_)},
      counters_{*skeleton_},

      sites_{bpf_map__fd(skeleton_->maps.sites), bpf_map__fd(skeleton_->maps.arguments),
             bpf_map__fd(skeleton_->maps.steps)},
      board_{nullptr, [](hl_board* page) { munmap(page, sizeof *page); }} {
  void* page = mmap(nullptr, sizeof(hl_board), PROT_READ, MAP_SHARED, board_descriptor(), 0);
  if (page == MAP_FAILED) throw Error{"cannot map a BPF array: {}", reason(errno)};
  board_.reset(static_cast<hl_board*>(page));

  // Exits come first, so that no process can be added and then end unheard.
  attach_tracepoint("sched_process_exit", skeleton_->progs.on_exit);
  attach_tracepoint("sched_process_exec", skeleton_->progs.on_exec);
  attach_tracepoint("sched_process_fork", skeleton_->progs.on_fork);
  if (settings.scope == HL_CGROUP)
    attach_tracepoint("cgroup_attach_task", skeleton_->progs.on_cgroup_move);
  if (settings.scope != HL_DESCENDANTS)
    announces_mappings_ = try_tracepoint("vm_unmapped_area", skeleton_->progs.on_mapping);
}

Programs::~Programs() = default;

KernelFeatures Programs::features() const {
  return {.probes_may_sleep = skeleton_->rodata->may_sleep != 0,
          .announces_mappings = announces_mappings_ || skeleton_->rodata->scope == HL_DESCENDANTS,
          .finds_inodes = kernel_finds_inodes()};
}

bool Programs::try_tracepoint(const char* name, const bpf_program* program) {
  return static_cast<bool>(
      tracepoints_.emplace_back(bpf_raw_tracepoint_open(name, bpf_program__fd(program))));
}

void Programs::attach_tracepoint(const char* name, const bpf_program* program) {
  if (!try_tracepoint(name, program))
    throw Error{"cannot attach to tracepoint {}: {} (see hookline doctor)", name, reason(errno)};
}

int Programs::stream_descriptor() const { return bpf_map__fd(skeleton_->maps.records); }

int Programs::clues_descriptor() const { return bpf_map__fd(skeleton_->maps.clues); }

const hl_kernel_offsets& Programs::offsets() const { return skeleton_->bss->offsets; }

int Programs::board_descriptor() const { return bpf_map__fd(skeleton_->maps.board); }

void Programs::watch_signals_to(int pid) {
  skeleton_->bss->command_pid = static_cast<std::uint32_t>(pid);
  attach_tracepoint("signal_generate", skeleton_->progs.on_signal);
}

Clock::time_point Programs::last_signalled(int number) const {
  return moment_at(__atomic_load_n(&skeleton_->bss->command_signalled_ns[number % HL_SIGNALS],
                                   __ATOMIC_RELAXED));
}

std::vector<Fd> Programs::link(const Fd& file, int pid, std::span<const Uprobe> uprobes) const {
  return link_uprobes(backend_, bpf_program__fd(skeleton_->progs.on_probe), file, pid, uprobes);
}

void Programs::set_counting(bool counting) {
  __atomic_store_n(&skeleton_->bss->counting, counting, __ATOMIC_SEQ_CST);
}

void Programs::set_link_state(std::uint32_t link, unsigned state) {
  __atomic_store_n(&skeleton_->bss->link_counts[link], static_cast<__u8>(state), __ATOMIC_SEQ_CST);
}

void Programs::mute_site(std::uint32_t link, std::uint32_t site) {
  const hl_claim claim{0, static_cast<__u16>(site), static_cast<__u16>(link)};
  const __u8 nothing = 0;
  bpf_map_update_elem(bpf_map__fd(skeleton_->maps.claims), &claim, &nothing, BPF_ANY);
}

int Programs::start_metering() {
  __atomic_store_n(&skeleton_->bss->metering, true, __ATOMIC_SEQ_CST);
  return bpf_map__fd(skeleton_->maps.readings);
}

bool Programs::can_link_by_thread() {
  return kernel_has_perf_uprobes() && has_capability(Capability::sys_admin);
}

std::vector<Fd> Programs::link_by_thread(const Fd& file, int thread,
                                         std::span<const Uprobe> uprobes) {
  if (backend_ != Backend::perf && !perf_twin_)
    perf_twin_ = load_one_more(*skeleton_, skeleton_->progs.on_probe, Backend::perf);
  const int program = perf_twin_ ? perf_twin_.get() : bpf_program__fd(skeleton_->progs.on_probe);
  return link_uprobes(Backend::perf, program, file, thread, uprobes);
}

int Programs::link_runs_descriptor() const { return bpf_map__fd(skeleton_->maps.link_runs); }

bool Programs::load_guard() {
  if (!features().probes_may_sleep || !kernel_finds_inodes()) return false;
  guard_ = load_one_more(*skeleton_, skeleton_->progs.on_mapping_call, backend_);
  return true;
}

std::vector<Fd> Programs::link_guard(const Fd& file, int pid, std::span<const Uprobe> calls) const {
  return link_uprobes(backend_, guard_.get(), file, pid, calls);
}

int Programs::moves_descriptor() const { return bpf_map__fd(skeleton_->maps.moves); }

int Programs::move_answers_descriptor() const { return bpf_map__fd(skeleton_->maps.move_answers); }

InodeId Programs::inode_of(const Fd& file) const {
  // A shared mapping gets no breakpoints and no semaphores.
  void* page =
      kernel_finds_inodes() ? mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file.get(), 0) : MAP_FAILED;
  if (page == MAP_FAILED) {
    const FileVersion version = version_of(file);
    return {version.device, version.inode};
  }
  bpf_test_run_opts run{};
  run.sz = sizeof run;
  run.ctx_in = &page;
  run.ctx_size_in = sizeof page;
  int result = -EBUSY;  // while another thread maps memory
  for (int round = 0; round < 1000 && result == -EBUSY; ++round) {
    if (round != 0) std::this_thread::sleep_for(std::chrono::microseconds{100});
    result = bpf_prog_test_run_opts(bpf_program__fd(skeleton_->progs.find_inode), &run);
    if (result == 0) result = static_cast<int>(run.retval);
  }
  munmap(page, 1);
  if (result != 0) throw Error{"cannot find the file's inode: {}", reason(-result)};
  return {0, skeleton_->bss->found_inode};
}

std::uint64_t Programs::map_bytes() const {
  std::uint64_t total = 0;
  const bpf_map* map = nullptr;
  while ((map = bpf_object__next_map(skeleton_->obj, map)) != nullptr) {
    const std::string info =
        read_start(fmt::format("/proc/self/fdinfo/{}", bpf_map__fd(map)), 4096).value_or("");
    total += parse_integer<std::uint64_t>(status_field(info, "memlock")).value_or(0);
  }
  return total;
}

}  // namespace hookline
