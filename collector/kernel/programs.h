// The loaded BPF programs: what they are told, and what they tell of processes.
#pragma once

#include <hookline_bpf/abi.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/time.h"
#include "kernel/counters.h"
#include "kernel/links.h"

struct bpf_program;
struct collector_bpf;
struct ring_buffer;

namespace hookline {

struct KernelSettings {
  std::optional<Backend> backend;  // the best one, unless it is forced
  std::uint32_t max_rows = 1;      // for each event of each process
  bool follow_children = false;
};

// Throws an Error that names what the kernel or the rights lack.
Backend choose_backend(std::optional<Backend> forced);

class Programs {
 public:
  explicit Programs(const KernelSettings& settings);
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  [[nodiscard]] Backend backend() const { return backend_; }
  [[nodiscard]] Counters& counters() { return counters_; }

  // Returns the number for the cookie. Throws Error when the tables are full.
  std::uint32_t describe_site(hl_site site, std::span<const hl_argument> arguments);

  [[nodiscard]] std::vector<Fd> link(const Fd& file, int pid,
                                     std::span<const Uprobe> uprobes) const;

  void set_counting(bool counting);
  void evict_spans_if_full();

  // For a process under `run` to map.
  [[nodiscard]] int board_descriptor() const;
  [[nodiscard]] const volatile hl_board& board() const { return *board_; }

  void watch_signals_to(int pid);
  // When a process other than the collector last sent it that signal.
  [[nodiscard]] Clock::time_point last_signalled(int number) const;

  void follow(int pid);
  [[nodiscard]] bool follows(int pid) const;

  // Readable when next_change has something.
  [[nodiscard]] int changes_descriptor() const;
  std::optional<hl_exec> next_change();
  [[nodiscard]] std::uint64_t changes_lost() const;

 private:
  using Skeleton = std::unique_ptr<collector_bpf, void (*)(collector_bpf*)>;

  static Skeleton load(const KernelSettings& settings, Backend backend);

  void attach_tracepoint(const char* name, const bpf_program* program);

  Backend backend_;
  Skeleton skeleton_;
  Counters counters_;
  std::vector<Fd> tracepoints_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::unique_ptr<hl_board, void (*)(hl_board*)> board_;
  std::deque<hl_exec> changes_;
  std::map<std::string, std::uint32_t> argument_lists_;  // by their bytes
  std::map<std::string, std::uint32_t> sites_;
  std::uint32_t argument_count_ = 0;
};

}  // namespace hookline
