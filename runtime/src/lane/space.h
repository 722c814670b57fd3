// The lane's two stretches of memory: the shared file, and a private arena for the threads' tables.
// Both are reserved whole, and cost only the pages that are touched.
#pragma once

#include <hookline/lane_layout.h>

#include <atomic>

namespace hookline::lane {

inline constexpr size_t arena_bytes = size_t{64} << 20U;

struct Thread;

// The start of the arena.
struct Arena {
  std::atomic<Header*> header;  // null until the file is open, and so in a forked child
  std::atomic<bool> was_tried;
  std::atomic<size_t> used;
  std::atomic<Thread*> threads;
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
int open_file() noexcept;

// Zeroed and aligned to a cache line, or null.
void* take_from_arena(size_t bytes) noexcept;

// The offset of a new chunk, or 0.
uint32_t take_chunk() noexcept;

// Call paths may use the first half of the memory, and rows three quarters. The rest is for what
// keeps the counts exact once those have run out.
bool has_room_for_paths() noexcept;
bool has_room_for_rows() noexcept;

}  // namespace hookline::lane
