// The loaded BPF programs, on their tracepoints.
#pragma once

#include <hookline_bpf/governor_abi.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/time.h"
#include "kernel/counters.h"
#include "kernel/features.h"
#include "kernel/loader.h"
#include "kernel/site_tables.h"

struct bpf_program;

namespace hookline {

// Tells files apart as probes do, for as long as something holds them open.
using InodeId = std::pair<std::uint64_t, std::uint64_t>;

class Programs {
 public:
  explicit Programs(const KernelSettings& settings);
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  [[nodiscard]] Backend backend() const { return backend_; }
  [[nodiscard]] Counters& counters() { return counters_; }
  [[nodiscard]] collector_bpf& skeleton() { return *skeleton_; }
  [[nodiscard]] SiteTables& sites() { return sites_; }

  // Whether HL_MAPPING comes, so that nobody need poll for new libraries.
  [[nodiscard]] bool announces_mappings() const { return announces_mappings_; }

  // Under `run`, which needs no word of mappings, that feature is not tried.
  [[nodiscard]] KernelFeatures features() const;

  // `pid` may be every_process.
  [[nodiscard]] std::vector<Fd> link(const Fd& file, int pid,
                                     std::span<const Uprobe> uprobes) const;

  // For a process whose first thread has ended. Only a perf event can be tied to another one.
  [[nodiscard]] static bool can_link_by_thread();
  [[nodiscard]] std::vector<Fd> link_by_thread(const Fd& file, int thread,
                                               std::span<const Uprobe> uprobes);

  // For sources/uprobe/movers/guard.h. Loading returns false on a kernel before 6.1, and throws
  // Error.
  bool load_guard();
  [[nodiscard]] std::vector<Fd> link_guard(const Fd& file, int pid,
                                           std::span<const Uprobe> calls) const;
  [[nodiscard]] int moves_descriptor() const;
  [[nodiscard]] int move_answers_descriptor() const;

  // The one beneath any overlay.
  [[nodiscard]] InodeId inode_of(const Fd& file) const;

  // An event counts only while both are on. governor_abi.h has the states.
  void set_counting(bool counting);
  void set_link_state(std::uint32_t link, unsigned state);

  // For a link that yields.
  void mute_site(std::uint32_t link, std::uint32_t site);

  // Returns the map on which the readings come.
  int start_metering();
  [[nodiscard]] int link_runs_descriptor() const;

  [[nodiscard]] int stream_descriptor() const;
  [[nodiscard]] int clues_descriptor() const;
  [[nodiscard]] const hl_kernel_offsets& offsets() const;

  // For a process under `run` to map.
  [[nodiscard]] int board_descriptor() const;
  [[nodiscard]] const volatile hl_board& board() const { return *board_; }

  void watch_signals_to(int pid);
  // When a process other than the collector last sent it that signal.
  [[nodiscard]] Clock::time_point last_signalled(int number) const;

  // What the kernel charges for the maps.
  [[nodiscard]] std::uint64_t map_bytes() const;

 private:
  bool try_tracepoint(const char* name, const bpf_program* program);
  void attach_tracepoint(const char* name, const bpf_program* program);

  Backend backend_;
  Skeleton skeleton_;
  Fd perf_twin_;
  Fd guard_;
  Counters counters_;

  SiteTables sites_;
  std::vector<Fd> tracepoints_;
  std::unique_ptr<hl_board, void (*)(hl_board*)> board_;
  bool announces_mappings_ = false;
};

}  // namespace hookline
