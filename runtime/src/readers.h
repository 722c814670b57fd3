// What each dispatching thread is using, so that a writer knows when it may free something.
//
// A reader publishes a pointer in its own record and then checks that the pointer is still
// current. A writer withdraws the pointer, calls synchronize(), and then looks through the
// records. That needs a full fence on both sides; membarrier() lets the writer pay for both.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace hookline::impl {

struct Listener;
struct Snapshot;

// Listeners may fire hooks to this depth. A deeper event still reaches tracers.
inline constexpr unsigned max_dispatch_depth = 16;

struct alignas(128) ThreadRecord {
  struct Frame {
    std::atomic<const Snapshot*> snapshot;
    std::atomic<const Listener*> listener;
  };

  std::array<Frame, max_dispatch_depth> frames;  // one is in use while it has a snapshot
  bool owes_cleanup;                             // it disposed of a listener that was still running
  std::atomic<bool> disposing;                   // it waits inside a listener for another to return
  std::atomic<bool> taken;
  uint64_t thread;  // 0 until somebody asks for it

  [[nodiscard]] bool is_dispatching() const {
    return frames[0].snapshot.load(std::memory_order_relaxed) != nullptr;
  }
  [[nodiscard]] bool runs(const Listener* listener) const;
};

// Initial-exec, because the general model may allocate, which a signal handler must not.
extern constinit thread_local ThreadRecord* this_reader __attribute__((tls_model("initial-exec")));

// Call once, before any dispatch. Returns whether readers may leave their fences out.
bool start_readers(void (*on_thread_end)(uint64_t thread));

// Gives this thread a record, without locks or malloc. Null when memory has run out.
ThreadRecord* claim_reader() noexcept;

void synchronize() noexcept;

// Only the forking thread lives on in a child.
void forget_other_readers() noexcept;

struct RecordBlock {
  std::array<ThreadRecord, 64> readers;
  RecordBlock* next;
};

// Blocks are never unmapped, so the list can be walked without a lock.
extern constinit std::atomic<RecordBlock*> reader_blocks;

template <typename Predicate>
bool any_reader(Predicate matches) {
  for (RecordBlock* block = reader_blocks.load(); block != nullptr; block = block->next) {
    for (ThreadRecord& reader : block->readers) {
      if (matches(reader)) return true;
    }
  }
  return false;
}

}  // namespace hookline::impl
