// One thread's part of the lane. It passes to another thread when its own ends, counts and all.
#pragma once

#include <hookline/layout.h>

#include <bit>
#include <new>
#include <utility>

#include "confinement.h"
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

// In place of a time or a duration. As a start, it lies in the future of every clock.
inline constexpr uint64_t untimed = uint64_t{1} << 63U;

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
  bool has_clock;          // when the thread first counted; it may have lost it since
  uint32_t lacks_counter;  // 1 unless it has a clock, and that is the cycle counter
  uint64_t first_token;
  uint64_t random;
  size_t entries;
  uint64_t spans_made;
  char* block;  // of the arena
  size_t block_bytes_left;
  char* chunk;  // of the file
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
    if (!has_room_in_chunk(sizeof(Record) + more_bytes)) return nullptr;
    auto* made = static_cast<Made*>(allocate(sizeof(Made)));
    if (made == nullptr) return nullptr;
    made->record = reinterpret_cast<Record*>(append(kind, sizeof(Record) + more_bytes, parent));
    insert(*made, scope, key);
    return made;
  }

  bool has_room_in_chunk(size_t record_bytes) noexcept;

  uint64_t new_token() { return last_token += token_step; }

  // For an event that found no room. Returns its token, which is 0 if it can trap instead.
  uint64_t refuse(const hookline_record& record) noexcept;

  [[nodiscard]] bool has_lost_clock() const {
    return clock.ns_per_tick != 0 ? may_have_lost_counter() : may_be_confined();
  }

  [[nodiscard]] bool may_read_counter() const {
    return (lacks_counter | counter_bans.load(std::memory_order_relaxed)) == 0;
  }

  // `untimed` if the thread must not read the clock.
  [[nodiscard]] uint64_t now() const {
    if (may_read_counter()) [[likely]]
      return read_cycle_counter();
    return now_without_counter();
  }

  // `untimed` if the clock is missing now, or was at the start.
  [[nodiscard]] uint64_t nanoseconds_since(uint64_t start) const {
    if (may_read_counter()) [[likely]] {
      const auto ticks = static_cast<int64_t>(read_cycle_counter() - start);
      if (ticks >= 0) [[likely]]
        return static_cast<uint64_t>(static_cast<__uint128_t>(ticks) * clock.ns_per_tick >> 32U);
      return start == untimed ? untimed : 0;
    }
    const uint64_t end = now_without_counter();
    return start == untimed || end == untimed ? untimed : end - start;
  }

  [[nodiscard]] uint64_t now_without_counter() const noexcept;
};

// Whether a collector probes the hook's twin site, and so gets the events that the lane refuses.
bool can_trap(const hookline_record& record) noexcept;

// Accounts for an event that the lane refuses. Returns false if it is lost.
bool leave_to_twin(Header& header, const hookline_record& record) noexcept;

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
