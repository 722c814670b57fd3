// Reads the stacks that the BPF program has stored. They never change, so any thread may ask.
#pragma once

#include <hookline_bpf/stack_abi.h>

#include <cstdint>
#include <optional>

#include "base/file.h"

struct collector_bpf;

namespace hookline {

class StackTables {
 public:
  // It may outlive the programs. Throws Error.
  explicit StackTables(const collector_bpf& programs);

  [[nodiscard]] std::optional<hl_stack> stack(std::uint32_t number) const;
  [[nodiscard]] std::optional<hl_text_frame> text_frame(std::uint64_t key) const;

 private:
  Fd stacks_;
  Fd text_frames_;
};

}  // namespace hookline
