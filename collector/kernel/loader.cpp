#include "kernel/loader.h"

#include <bpf/libbpf.h>
#include <collector.skel.h>
#include <fcntl.h>
#include <hookline_bpf/stack_abi.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <future>
#include <random>

#include "base/error.h"
#include "base/rights.h"
#include "kernel/lockdown.h"
#include "kernel/mapped_btf.h"
#include "kernel/struct_offsets.h"

namespace hookline {
namespace {

int print_if_debugging(libbpf_print_level level, const char* format, va_list values) {
  static const bool debugging = std::getenv("HOOKLINE_DEBUG") != nullptr;
  return debugging && level != LIBBPF_DEBUG ? std::vfprintf(stderr, format, values) : 0;
}

hl_kernel_offsets kernel_offsets() {
  std::ifstream btf{kernel_btf_path, std::ios::binary};
  if (!btf) {
    throw Error{"cannot read {}: {}; mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF",
                kernel_btf_path, reason(errno)};
  }
  return read_kernel_offsets(btf);
}

Skeleton open_programs() {
  Skeleton skeleton{collector_bpf__open(), collector_bpf__destroy};
  if (!skeleton) throw Error{"cannot open the built-in BPF programs: {}", reason(errno)};
  return skeleton;
}

// The kernel allocates a map's buckets up front, so a map is no larger than its use needs.
void size_maps(collector_bpf& object, const KernelSettings& settings) {
  // Room for two events at their cap, beside everybody's few ordinary rows.
  std::uint32_t rows = 2 * settings.max_rows + (settings.shares_tables ? 60'000 : 12'000);
  // In shared tables, methods have room of their own, so that they crowd out no other event.
  const std::uint32_t call_rows = settings.shares_tables ? 4 * settings.max_methods : rows;
  if (settings.shares_tables) rows += call_rows;
  object.rodata->max_call_rows_per_event = settings.max_methods;
  object.rodata->max_call_rows = call_rows;
  object.rodata->keeps_paths = settings.call_paths;
  if (settings.max_methods != 0) {
    bpf_map__set_max_entries(object.maps.call_clocks, HL_MAX_CALL_CLOCKS);
    bpf_map__set_max_entries(object.maps.current_stacks, HL_MAX_CALLING_THREADS);
  }
  if (settings.call_paths) bpf_map__set_max_entries(object.maps.paths, HL_MAX_CALL_PATHS);
  object.rodata->max_rows_per_event = settings.max_rows;
  object.rodata->max_rows_per_subject = settings.shares_tables ? 2 * settings.max_rows : rows;
  bpf_map__set_max_entries(object.maps.rows, rows);
  bpf_map__set_max_entries(object.maps.texts, rows);
  object.rodata->ring_bytes = settings.ring_bytes;
  object.rodata->streams_fields = settings.streams_fields;
  object.rodata->shortest_span_ns = settings.shortest_span_ns;
  if (settings.ring_bytes != 0) bpf_map__set_max_entries(object.maps.records, settings.ring_bytes);
  if (settings.streams_fields) bpf_map__set_max_entries(object.maps.drafts, HL_MAX_OPEN_SPANS);
  const std::uint32_t octaves = settings.has_fixed_buckets ? 1 : settings.shares_tables ? 4 : 2;
  bpf_map__set_max_entries(object.maps.histograms, octaves * rows);
  // Each CPU sets entries of an LRU map aside for itself, and would push out those in use for that.
  constexpr int open_pauses = 1024;
  constexpr int set_aside = 128;
  bpf_map__set_max_entries(object.maps.open_pauses,
                           static_cast<std::uint32_t>(
                               open_pauses + set_aside * std::max(libbpf_num_possible_cpus(), 1)));
  const bool has_bystanders =
      settings.scope == HL_NAMESPACE || settings.scope == HL_CGROUP || settings.scope == HL_FAMILY;
  bpf_map__set_max_entries(object.maps.followed, (has_bystanders ? 4 : 1) * HL_MAX_PROCESSES);
}

void size_maps_of_stacks(collector_bpf& object) {
  object.rodata->takes_stacks = true;
  bpf_map__set_max_entries(object.maps.walks, HL_MAX_WALKS);
  bpf_map__set_max_entries(object.maps.text_frames, HL_MAX_TEXT_FRAMES);
  bpf_map__set_max_entries(object.maps.known_frames, HL_MAX_TEXT_FRAMES);
  bpf_map__set_max_entries(object.maps.stacks, HL_MAX_STACKS);
  bpf_map__set_max_entries(object.maps.stack_numbers, HL_MAX_STACKS);
  bpf_map__set_max_entries(object.maps.stack_counts, HL_MAX_STACK_COUNTS);
}

// Until BPF had an allocator of its own (Linux 6.1), a tracing program with a map that grows drew
// a kernel warning, which is a panic under panic_on_warn.
void preallocate_maps(collector_bpf& object) {
  bpf_map* map = nullptr;
  while ((map = bpf_object__next_map(object.obj, map)) != nullptr)
    bpf_map__set_map_flags(map, bpf_map__map_flags(map) & ~__u32{BPF_F_NO_PREALLOC});
}

void configure(collector_bpf& object, const KernelSettings& settings) {
  std::random_device entropy;
  object.rodata->hash_seed = std::uniform_int_distribution<std::uint64_t>{}(entropy);
  object.rodata->clock_offset_ns = static_cast<std::uint64_t>(monotonic_offset_ns());
  object.rodata->fixed_buckets = settings.has_fixed_buckets;
  object.rodata->shares_tables = settings.shares_tables;
  object.rodata->sends_heap_readings = !settings.shares_tables;  // only a report has a history
  object.rodata->pid_namespace_inode = pid_namespace_inode();
  object.rodata->in_first_namespace = in_first_pid_namespace();
  object.rodata->scope = static_cast<__u8>(settings.scope);
  object.rodata->links_per_file = settings.per_file;
  object.rodata->collector_pid = static_cast<std::uint32_t>(getpid());
  object.rodata->collector_seccomp_filters = own_seccomp_filters();

  bpf_program__set_autoload(object.progs.find_inode, kernel_finds_inodes());
  bpf_program__set_autoload(object.progs.on_signal, settings.scope == HL_DESCENDANTS);
  bpf_program__set_autoload(object.progs.on_mapping, settings.scope != HL_DESCENDANTS);
  bpf_program__set_autoload(object.progs.on_cgroup_move, settings.scope == HL_CGROUP);
  bpf_program__set_autoload(object.progs.on_mapping_call, false);
}

// `probe` is the one program of the object that goes on uprobes.
int load(collector_bpf& object, bpf_program* probe, Backend backend) {
  if (backend == Backend::uprobe_multi) {
    bpf_program__set_expected_attach_type(probe,
                                          static_cast<bpf_attach_type>(uprobe_multi_attach_type));
  }
  if (object.rodata->may_sleep != 0) bpf_program__set_flags(probe, BPF_F_SLEEPABLE);
  return -collector_bpf__load(&object);
}

[[noreturn]] void fail_to_load(int error_number) {
  if (error_number == EINVAL) require_no_lockdown();
  if (error_number == EMFILE) throw Error{"cannot load BPF programs: {}", ShortageWatch::problem};
  throw Error{
      "cannot load BPF programs: {} ({})",
      error_number == EACCES ? "the verifier refuses them" : reason(error_number),
      error_number == EPERM
          ? "a user namespace, a seccomp filter, a security module or kernel lockdown may forbid it"
          : "hookline needs Linux 5.15 or later, and 5.18 on arm64; HOOKLINE_DEBUG=1 shows the "
            "kernel's log"};
}

Skeleton load_with_most_features(const KernelSettings& settings, Backend backend,
                                 bool maps_may_grow) {
  int first_error = 0;
  // A program that may sleep (Linux 6.1) can read a string on a page that nothing has touched.
  for (const bool may_sleep : {true, false}) {
    Skeleton skeleton = open_programs();
    size_maps(*skeleton, settings);
    if (settings.takes_stacks) size_maps_of_stacks(*skeleton);
    if (!maps_may_grow) preallocate_maps(*skeleton);
    configure(*skeleton, settings);
    skeleton->rodata->may_sleep = may_sleep;
    const int error_number = load(*skeleton, skeleton->progs.on_probe, backend);
    if (error_number == 0) return skeleton;
    if (first_error == 0) first_error = error_number;
  }
  fail_to_load(first_error);
}

}  // namespace

void require_bpf() {
  if (const std::string missing = missing_capabilities({Capability::bpf, Capability::perfmon});
      !missing.empty()) {
    throw Error{
        "cannot load BPF programs: permission denied (needs {}; use sudo, or see hookline doctor)",
        missing};
  }
  if (!load_empty_program(Backend::perf)) fail_to_load(errno);
}

Backend choose_backend(std::optional<Backend> forced) {
  require_bpf();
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

bool kernel_finds_inodes() {
  static const bool has_helper =
      libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_find_vma, nullptr) == 1;
  return has_helper;
}

Skeleton load_programs(const KernelSettings& settings, Backend backend) {
  libbpf_set_print(print_if_debugging);
  // Unless they can be mapped, reading the kernel's types takes a third as long as the verifier, so
  // the two go side by side. That needs a guess: a kernel with uprobe_multi has the older allocator
  // too.
  MappedBtf mapped;
  std::istream mapped_stream{&mapped};
  const std::shared_future<hl_kernel_offsets> offsets =
      mapped.is_mapped()
          ? std::async(std::launch::deferred, read_kernel_offsets, std::ref(mapped_stream))
          : std::async(kernel_offsets);
  const auto has_allocator = [&offsets] { return offsets.get().has_bpf_allocator != 0; };
  const bool guess = backend == Backend::uprobe_multi || has_allocator();
  Skeleton skeleton = load_with_most_features(settings, backend, guess);
  if (has_allocator() != guess) skeleton = load_with_most_features(settings, backend, !guess);
  skeleton->bss->offsets = offsets.get();
  return skeleton;
}

Fd load_one_more(const collector_bpf& loaded, const bpf_program* wanted, Backend backend) {
  Skeleton twin = open_programs();
  *twin->rodata = *loaded.rodata;
  bpf_map* map = nullptr;
  while ((map = bpf_object__next_map(twin->obj, map)) != nullptr) {
    if (map == twin->maps.rodata) continue;
    const bpf_map* shared = bpf_object__find_map_by_name(loaded.obj, bpf_map__name(map));
    if (bpf_map__reuse_fd(map, bpf_map__fd(shared)) != 0) fail_to_load(errno);
  }
  bpf_program* const probe = bpf_object__find_program_by_name(twin->obj, bpf_program__name(wanted));
  bpf_program* program = nullptr;
  while ((program = bpf_object__next_program(twin->obj, program)) != nullptr)
    bpf_program__set_autoload(program, program == probe);
  if (const int error_number = load(*twin, probe, backend); error_number != 0)
    fail_to_load(error_number);
  // The rest of the twin goes, with a descriptor for each map.
  Fd kept{fcntl(bpf_program__fd(probe), F_DUPFD_CLOEXEC, 0)};
  if (!kept) fail_to_load(errno);
  return kept;
}

}  // namespace hookline
