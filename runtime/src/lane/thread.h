// One thread's part of the lane. It passes to another thread when its own ends, counts and all.
#pragma once

#include <hookline/layout.h>

#include <bit>
#include <ctime>
#include <new>
#include <utility>

#include "space.h"

namespace hookline::lane {

// Whatever a thread looks up is in one table, by a key and the thing that it belongs to.
struct Entry {
  uint64_t key;
  const void* scope;
  Entry* next;
};

struct Hook;
struct Path;

// A token has the hookline_token_bit values, and then these.
inline constexpr uint64_t token_audience = 15;
inline constexpr uint64_t token_is_call = 16;
inline constexpr uint64_t token_is_dropped = 32;  // so its end has nothing to add
inline constexpr uint64_t token_step = 64;

struct Frame {
  uint64_t
      token;  // its audience bits hold marks instead, so that only a plain frame equals its end
  Path* path;
  uint64_t start;
};

struct alignas(64) Thread {
  // It is `owner` except during an update, which a signal handler must not join.
  const void* volatile idle_owner;
  Frame* top;
  Entry** buckets;
  uint64_t bucket_shift;
  uint64_t last_token;

  std::atomic<const void*> owner;  // the thread's own `this_thread`, or null
  Thread* next;
  Header* header;
  ClockSetting clock;
  uint64_t first_token;
  uint64_t random;
  size_t entries;
  uint64_t spans_made;
  char* block;  // of the arena
  size_t block_bytes_left;
  uint32_t chunk;
  uint32_t chunk_bytes_used;

  Hook* methods;
  Frame* stack;
  size_t stack_size;
  Frame* parked;

  [[nodiscard]] Entry*& bucket_of(const void* scope, uint64_t key) const {
    return buckets[(key ^ (reinterpret_cast<uintptr_t>(scope) << 17U)) * 0x9e3779b97f4a7c15 >>
                   bucket_shift];
  }

  template <typename Found>
  [[nodiscard]] Found* find(const void* scope, uint64_t key) const {
    Entry* entry = bucket_of(scope, key);
    while (entry != nullptr && (entry->key != key || entry->scope != scope)) entry = entry->next;
    return static_cast<Found*>(entry);
  }

  // These two give zeroed memory, or null when there is none.
  void* allocate(size_t bytes) noexcept;
  RecordHead* append(Kind kind, size_t bytes, const void* parent) noexcept;

  // Shows the collector what has been appended.
  void publish() const noexcept;

  void insert(Entry& entry, const void* scope, uint64_t key) noexcept;

  // An entry with its record, which the caller fills in and publishes.
  template <typename Made>
  Made* make(const void* scope, uint64_t key, Kind kind, const void* parent,
             size_t more_bytes = 0) {
    using Record = std::remove_pointer_t<decltype(Made::record)>;
    if (!has_room_for(sizeof(Record) + more_bytes)) return nullptr;
    auto* made = static_cast<Made*>(allocate(sizeof(Made)));
    if (made == nullptr) return nullptr;
    made->record = reinterpret_cast<Record*>(append(kind, sizeof(Record) + more_bytes, parent));
    insert(*made, scope, key);
    return made;
  }

  bool has_room_for(size_t record_bytes) noexcept;

  [[nodiscard]] uint32_t offset_of(const void* record) const {
    return record == nullptr ? 0
                             : static_cast<uint32_t>(static_cast<const char*>(record) -
                                                     reinterpret_cast<char*>(header));
  }

  [[nodiscard]] bool may_count() const { return load(header->state) == State::counting; }

  uint64_t new_token() { return last_token += token_step; }

  // Returns the token of an event that found no room.
  uint64_t count_loss() {
    add_shared(header->uncounted);
    return new_token() | token_is_dropped | HOOKLINE_TOKEN_IN_LANE;
  }

  [[nodiscard]] uint64_t now() const {
    if (clock.ns_per_tick != 0) [[likely]]
      return read_cycle_counter();
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
  }

  [[nodiscard]] uint64_t nanoseconds_since(uint64_t start) const {
    const auto ticks = static_cast<int64_t>(now() - start);
    if (ticks < 0) return 0;
    if (clock.ns_per_tick == 0) return static_cast<uint64_t>(ticks);
    return static_cast<uint64_t>(static_cast<__uint128_t>(ticks) * clock.ns_per_tick >> 32U);
  }
};

// Never null, but in a forked child it leads to wiped memory, and later to anything.
extern constinit thread_local Thread* this_thread __attribute__((tls_model("initial-exec")));

// The thread's state, reserved for as long as this lives.
class Update {
 public:
  explicit Update(Thread& thread) : thread_{thread} {
    thread.idle_owner = nullptr;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Update(const Update&) = delete;
  Update& operator=(const Update&) = delete;
  ~Update() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_.idle_owner = &this_thread;
  }

 private:
  Thread& thread_;
};

inline bool is_own_and_idle(const Thread& thread) { return thread.idle_owner == &this_thread; }

// Takes a key for the ends of threads. It must be early, because a late key makes libc allocate.
void prepare_for_threads() noexcept;

// This thread's state, which it may be the first to ask for. Null during an update, or with no
// room.
Thread* claim_thread(Header& header) noexcept;

}  // namespace hookline::lane
