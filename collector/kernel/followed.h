// The kernel's set of the processes in the scope, and its news of them.
#pragma once

#include <hookline_bpf/process_abi.h>

#include <cstdint>
#include <deque>
#include <optional>

#include "kernel/ring.h"

struct collector_bpf;

namespace hookline {

class Followed {
 public:
  explicit Followed(collector_bpf& programs);
  Followed(const Followed&) = delete;
  Followed& operator=(const Followed&) = delete;

  // Throws Error when the set is full.
  void add(int pid) const;
  void remove(int pid) const;
  [[nodiscard]] bool contains(int pid) const;

  // The cgroup or the executable whose processes the kernel adds by itself.
  void set_mark(const hl_scope_mark& mark) const;

  // Readable when next_change has something.
  [[nodiscard]] int descriptor() const;

  // Takes in what has come so far. Without a new call, next_change comes to an end however fast
  // processes do.
  void receive();
  std::optional<hl_exec> next_change();
  [[nodiscard]] std::uint64_t changes_lost() const;

 private:
  collector_bpf& programs_;
  int map_;
  std::deque<hl_exec> changes_;
  Ring ring_;
};

}  // namespace hookline
