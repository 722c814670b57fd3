// The lane's two stretches of memory: the file that it shares with collectors, and a private arena
// for the threads' tables.
//
// Each starts as one small mapping, because address space counts against RLIMIT_AS and against what
// mlockall may lock. When one runs low, a further mapping is added. Nothing ever moves, so other
// threads count on meanwhile. Adding a mapping takes system calls, for which the thread needs a
// collector's consent (consent.h). Without it the lane stays as it is.
//
// Whether the lane has reached its limit or only cannot grow, it gives up the least important
// things first. Each Need may use less of the memory than the next, so a flood of methods leaves
// room for the collections and their durations.
#pragma once

#include <hookline/lane_layout.h>

#include <atomic>

#include "rebinding.h"

namespace hookline::lane {

struct Thread;

// The start of the arena. A forked child finds it zeroed.
struct Arena {
  std::atomic<Header*> header;  // null until the file is open
  std::atomic<bool> was_tried;
  std::atomic<bool> is_growing;
  std::atomic<bool> may_not_sleep;
  std::atomic<uint32_t> threads_waiting;  // to grow the lane
  std::atomic<uint32_t> consents_used;    // a futex, on which further threads sleep
  std::atomic<uint32_t> thread_count;
  std::atomic<Thread*> threads;

  // For consent.cpp.
  std::atomic<uint32_t> questions_asked;
  std::atomic<int32_t> questions_to_skip;
  std::atomic<uint32_t> late_answers;
  std::atomic<uint64_t> silent_since;
};

extern constinit std::atomic<Arena*> arena;

// The file is plain words, which a collector reads as they change.
template <typename Word>
Word load(const Word& word) {
  return __atomic_load_n(&word, __ATOMIC_RELAXED);
}

// For a counter that only this thread writes.
inline void add(uint64_t& counter, uint64_t amount = 1) {
  __atomic_store_n(&counter, load(counter) + amount, __ATOMIC_RELAXED);
}

inline void add_shared(uint64_t& counter) { __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED); }

inline Header* open_header() {
  const Arena* memory = arena.load(std::memory_order_acquire);
  return memory != nullptr ? memory->header.load(std::memory_order_acquire) : nullptr;
}

inline bool has_failed_to_open() {
  const Arena* memory = arena.load();
  return memory != nullptr && memory->was_tried && memory->header == nullptr;
}

// Makes the file, once in a process. Returns its descriptor, which stays open, or -1.
int open_file(Caller caller) noexcept;

// What memory is wanted for, the least important first. A detail is a histogram, a stack or a
// table.
enum class Need : uint8_t { path, hot_row, hot_detail, row, detail, essential };

// Whether a few more records may be made for that need, and `arena_bytes` be taken at once. This
// and the next two grow the lane if they must.
bool has_room_for(Need need, size_t arena_bytes = 0) noexcept;

// Both give zeroed memory that is aligned to a cache line, or null.
void* take_from_arena(size_t bytes) noexcept;
void* take_chunk() noexcept;

// Each thread has rows of its own, so each raises the limits a little.
inline void allow_for_thread() { ++arena.load()->thread_count; }

// 0 for null.
uint32_t offset_in_file(const void* record) noexcept;

}  // namespace hookline::lane
