// What happens to a process, as a feed reports it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"

namespace hookline {

struct ProcessEvent {
  enum class Kind : std::uint8_t {
    forked,
    entered,  // the scope, other than by a fork or an exec
    executed,
    mapping,        // it is about to map a file, which may be a library
    thread_exited,  // its first thread, or any after that
    exited,         // or it left the scope
    // A probe in the process sends these. They travel with the others to keep their order.
    first_hit,  // of a per-file link
    wants_lane,
    made_lane
  };
  Kind kind;
  int pid;
  Clock::time_point time;

  int parent = 0;
  bool shares_memory = false;  // a vfork: the child runs no code of its own before its exec
  std::string path{};          // of the new program
  std::uint64_t inode = 0;
  bool leader_replaced = false;  // a thread other than the first called exec
  int thread = 0;
  std::uint32_t subject = 0;  // under which the kernel counts a first hit
  unsigned runtime = 0;
  // Set if the kernel killed it for lack of memory: the most bytes that it ever had resident.
  std::optional<std::int64_t> killed_at_bytes{};
};

}  // namespace hookline
