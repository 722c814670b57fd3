#include "thread.h"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <utility>

#include "../modules.h"
#include "calls.h"

namespace hookline::lane {
namespace {

constexpr size_t block_bytes = 4096;
constexpr unsigned first_bucket_bits = 7;

constinit Thread no_thread{};

// These outlive a fork.
enum KeyState { no_key, making_key, has_key };
constinit std::atomic<KeyState> key_state{no_key};
constinit pthread_key_t exit_key{};
constinit std::atomic<uint64_t> threads_made{0};

void on_thread_exit(void* /*stale_after_a_fork*/) {
  Thread& thread = *this_thread;
  if (!is_own_and_idle(thread)) return;
  this_thread = &no_thread;
  thread.idle_owner = nullptr;
  abandon_calls(thread);
  thread.owner.store(nullptr);
}

// This copy of the library may be unloaded.
__attribute__((destructor)) void forget_exit_key() {
  if (key_state.exchange(making_key) == has_key) pthread_key_delete(exit_key);
}

Thread* adopt_thread() {
  for (Thread* thread = arena.load()->threads; thread != nullptr; thread = thread->next) {
    const void* nobody = nullptr;
    if (thread->owner.load(std::memory_order_relaxed) == nullptr &&
        thread->owner.compare_exchange_strong(nobody, &this_thread))
      return thread;
  }
  return nullptr;
}

Thread* make_thread(Header& header) {
  auto* block =
      static_cast<char*>(has_room_for(Need::detail) ? take_from_arena(block_bytes) : nullptr);
  if (block == nullptr) return nullptr;
  allow_for_thread();
  auto* thread = new (block) Thread{};
  thread->block = block + sizeof *thread;
  thread->block_bytes_left = block_bytes - sizeof *thread;
  thread->header = &header;
  thread->clock = {load(header.clock.ns_per_tick), load(header.clock.reading_ns)};
  thread->buckets = static_cast<Entry**>(thread->allocate(sizeof(void*) << first_bucket_bits));
  thread->bucket_shift = 64 - first_bucket_bits;
  thread->random = (++threads_made + reinterpret_cast<uintptr_t>(&header)) * 0x9e3779b97f4a7c15;
  // Far from those of other threads and lanes, and from wrapping round.
  thread->first_token = thread->last_token =
      (thread->random >> 1U | uint64_t{1} << 40U) / token_step * token_step;
  start_calls(*thread);
  thread->owner = &this_thread;
  auto& threads = arena.load()->threads;
  thread->next = threads.load();
  while (!threads.compare_exchange_weak(thread->next, thread)) {
  }
  return thread;
}

// Without room the chains grow longer, and the next entry tries again.
void grow_table(Thread& thread, size_t size) {
  auto* larger = static_cast<Entry**>(thread.allocate(4 * size * sizeof(void*)));
  if (larger == nullptr) return;
  Entry** old = std::exchange(thread.buckets, larger);
  thread.bucket_shift -= 2;
  for (size_t index = 0; index < size; ++index) {
    for (Entry* entry = old[index]; entry != nullptr;) {
      Entry*& bucket = thread.bucket_of(entry->scope, entry->key);
      entry = std::exchange(entry->next, std::exchange(bucket, entry));
    }
  }
}

}  // namespace

constinit thread_local Thread* this_thread = &no_thread;

void prepare_for_threads() noexcept {
  if (KeyState none = no_key; key_state.compare_exchange_strong(none, making_key) &&
                              pthread_key_create(&exit_key, on_thread_exit) == 0)
    key_state = has_key;
}

Thread* claim_thread(Header& header) noexcept {
  if (this_thread->owner.load(std::memory_order_relaxed) == &this_thread)
    return is_own_and_idle(*this_thread) ? this_thread : nullptr;
  Thread* thread = adopt_thread();
  if (thread == nullptr) thread = make_thread(header);
  if (thread == nullptr) return nullptr;
  this_thread = thread;
  const Update update{*thread};
  thread->has_clock = may_use_clock(load(header.threads));
  thread->lacks_counter = thread->has_clock && thread->clock.ns_per_tick != 0 ? 0 : 1;
  const int saved_errno = errno;
  if (key_state == has_key) pthread_setspecific(exit_key, thread);
  errno = saved_errno;
  return thread;
}

void* Thread::allocate(size_t bytes) noexcept {
  bytes = (bytes + 15) / 16 * 16;
  if (bytes > block_bytes / 2)
    return has_room_for(Need::hot_detail, bytes) ? take_from_arena(bytes) : nullptr;
  if (bytes > block_bytes_left) {
    void* fresh = take_from_arena(block_bytes);
    if (fresh == nullptr) return nullptr;
    block = static_cast<char*>(fresh);
    block_bytes_left = block_bytes;
  }
  block_bytes_left -= bytes;
  return block + block_bytes_left;
}

bool Thread::has_room_in_chunk(size_t record_bytes) noexcept {
  if (chunk != nullptr && record_bytes <= chunk_bytes - chunk_bytes_used) return true;
  void* fresh = record_bytes <= chunk_bytes - sizeof(ChunkHead) ? take_chunk() : nullptr;
  if (fresh == nullptr) return false;
  chunk = static_cast<char*>(fresh);
  chunk_bytes_used = sizeof(ChunkHead);
  publish();
  return true;
}

RecordHead* Thread::append(Kind kind, size_t bytes, const void* parent) noexcept {
  bytes = (bytes + 7) / 8 * 8;
  if (!has_room_in_chunk(bytes)) return nullptr;
  auto* head = reinterpret_cast<RecordHead*>(chunk + chunk_bytes_used);
  *head = {kind, static_cast<uint16_t>(bytes), offset_in_file(parent)};
  chunk_bytes_used += static_cast<uint32_t>(bytes);
  return head;
}

void Thread::publish() const noexcept {
  __atomic_store_n(&reinterpret_cast<ChunkHead*>(chunk)->bytes, chunk_bytes_used, __ATOMIC_RELEASE);
}

bool can_trap(const hookline_record& record) noexcept {
  return load(impl::follow<hookline_gate>(record.gate)->lane) != 0;
}

bool leave_to_twin(Header& header, const hookline_record& record) noexcept {
  const bool traps = can_trap(record);
  if (!traps) {
    add_shared(header.uncounted);
  } else if ((load(impl::follow<hookline_gate>(record.gate)->listeners) & HOOKLINE_GATE_LEASED) !=
             0) {
    add_shared(header.left_to_twin);
  }
  return traps;
}

uint64_t Thread::refuse(const hookline_record& record) noexcept {
  return leave_to_twin(*header, record) ? 0
                                        : new_token() | token_is_dropped | HOOKLINE_TOKEN_IN_LANE;
}

// clock_gettime may read the cycle counter, or it may be a real system call.
uint64_t Thread::now_without_counter() const noexcept {
  if (has_clock && clock.ns_per_tick == 0) {
    const KernelVisit visit;
    timespec time{};
    if (!may_be_confined() && clock_gettime(CLOCK_MONOTONIC, &time) == 0)
      return static_cast<uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
  }
  add_shared(header->clock_denied);
  return untimed;
}

void Thread::insert(Entry& entry, const void* scope, uint64_t key) noexcept {
  const size_t size = size_t{1} << (64 - bucket_shift);
  // A collision costs a call a third more, so a table is sparse while that is cheap.
  if (++entries >= (size < 16'384 ? size / 8 : size / 2)) grow_table(*this, size);
  Entry*& bucket = bucket_of(scope, key);
  entry = {key, scope, bucket};
  bucket = &entry;
}

}  // namespace hookline::lane
