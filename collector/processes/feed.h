// Where process events come from: the kernel's tracepoints, or /proc where there is no BPF.
#pragma once

#include <deque>

#include "processes/events.h"

namespace hookline {

class ProcessFeed {
 public:
  ProcessFeed() = default;
  ProcessFeed(const ProcessFeed&) = delete;
  ProcessFeed& operator=(const ProcessFeed&) = delete;
  virtual ~ProcessFeed() = default;

  // Whether it serves any purpose to follow a process that a listing has found, or to scan one.
  [[nodiscard]] virtual bool can_follow(int /*pid*/) const { return true; }
  // Throws Error when there is no room.
  virtual void add(int pid) = 0;
  virtual void remove(int pid) = 0;
  // A process is dropped before its PID can be reused, and so before its exit has been received.
  [[nodiscard]] virtual bool contains(int pid) const = 0;

  // Call `receive` when the one is readable, or the other has come.
  [[nodiscard]] virtual int descriptor() const = 0;
  [[nodiscard]] virtual Clock::time_point next_deadline() const { return Clock::time_point::max(); }
  // What has happened since the last call. It comes to an end however fast processes do.
  virtual std::deque<ProcessEvent> receive() = 0;
  // Has the next `receive` tell all that can be known of that process by now. Returns whether it
  // found
  // anything new.
  virtual bool check(int /*pid*/) { return false; }
  [[nodiscard]] virtual std::uint64_t events_lost() const { return 0; }
  // Whether the caller should list the scope, to find what the events have not told. Call it a few
  // times a second. The first call throws Error if the scope's path leads nowhere.
  virtual bool wants_listing(Clock::time_point /*now*/) { return false; }
};

}  // namespace hookline
