// How a thread takes and leaves one of the frames in its record.
#pragma once

#include "no_throw.h"
#include "readers.h"
#include "registry.h"

namespace hookline::impl {

// The writer's membarrier stands in for the fence.
template <typename T>
void publish_unfenced(std::atomic<const T*>& hazard, const T* pointer) {
  hazard.store(pointer, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Null if all are in use, or the thread can get no record.
inline ThreadRecord::Frame* find_free_frame() noexcept {
  if (this_reader == nullptr && claim_reader() == nullptr) return nullptr;
  for (ThreadRecord::Frame& frame : this_reader->frames) {
    if (frame.snapshot.load(std::memory_order_relaxed) == nullptr) return &frame;
  }
  return nullptr;
}

__attribute__((always_inline)) inline void leave_frame(ThreadRecord& reader,
                                                       ThreadRecord::Frame& frame) {
  frame.listener.store(nullptr, std::memory_order_release);
  frame.snapshot.store(nullptr, std::memory_order_release);
  if (reader.owes_cleanup) [[unlikely]] {
    if (reader.is_dispatching()) return;
    reader.owes_cleanup = false;
    destroy_finished_listeners();
  }
}

}  // namespace hookline::impl
