// Asks a JVM whether it is at a safepoint, or waiting for its threads to reach one.
//
// Its counters show when a safepoint begins and when one ends, but not which came last. A JVM that
// hangs in one can therefore look like a JVM that needs none. Its own variable for this is in no
// table that it exports, so it takes a symbol table, and the right to read its memory.
#pragma once

#include <cstdint>
#include <optional>

#include "processes/memory.h"
#include "processes/proc_text.h"

namespace hookline::hotspot {

class SafepointState {
 public:
  // `library` is a mapping of the code of libjvm.so.
  SafepointState(int thread, const Mapping& library);

  // Nothing if that cannot be read.
  [[nodiscard]] std::optional<bool> is_stopped() const;

 private:
  ProcessMemory memory_;
  std::uint64_t address_ = 0;
};

}  // namespace hookline::hotspot
