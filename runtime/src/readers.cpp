#include "readers.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>

namespace hookline::impl {

// gcc forgets the model unless the definition repeats it.
constinit thread_local ThreadRecord* this_reader __attribute__((tls_model("initial-exec"))) =
    nullptr;
constinit std::atomic<RecordBlock*> reader_blocks{nullptr};

namespace {

pthread_key_t thread_exit_key;
bool has_thread_exit_key = false;
bool has_membarrier = false;
void (*thread_ended)(uint64_t thread) = nullptr;

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

void release(ThreadRecord& reader) {
  for (auto& frame : reader.frames) {
    frame.listener.store(nullptr);
    frame.snapshot.store(nullptr);
  }
  reader.thread = 0;
  reader.owes_cleanup = false;
  reader.disposing.store(false);
  reader.taken.store(false);
}

ThreadRecord* take_free_record() {
  ThreadRecord* found = nullptr;
  any_reader([&found](ThreadRecord& reader) {
    if (!reader.taken.load(std::memory_order_relaxed) && !reader.taken.exchange(true))
      found = &reader;
    return found != nullptr;
  });
  return found;
}

bool add_block() {
  void* memory = mmap(nullptr, sizeof(RecordBlock), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  auto* block = new (memory) RecordBlock{};
  block->next = reader_blocks.load();
  while (!reader_blocks.compare_exchange_weak(block->next, block)) {
  }
  return true;
}

}  // namespace

bool ThreadRecord::runs(const Listener* listener) const {
  return std::any_of(frames.begin(), frames.end(),
                     [listener](const Frame& frame) { return frame.listener.load() == listener; });
}

bool start_readers(void (*on_thread_end)(uint64_t thread)) {
  thread_ended = on_thread_end;
  const auto at_exit = [](void* record) {
    auto& reader = *static_cast<ThreadRecord*>(record);
    if (reader.thread != 0) thread_ended(reader.thread);
    this_reader = nullptr;
    release(reader);
  };
  has_thread_exit_key = pthread_key_create(&thread_exit_key, at_exit) == 0;
  has_membarrier = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  return has_membarrier;
}

ThreadRecord* claim_reader() noexcept {
  const int saved_errno = errno;
  ThreadRecord* reader = take_free_record();
  while (reader == nullptr && add_block()) reader = take_free_record();
  if (reader != nullptr && has_thread_exit_key) pthread_setspecific(thread_exit_key, reader);
  this_reader = reader;
  errno = saved_errno;
  return reader;
}

void synchronize() noexcept {
  // A seccomp filter may take membarrier away later. Store buffers drain far sooner than this.
  constexpr useconds_t drain_microseconds = 1000;
  if (has_membarrier && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) usleep(drain_microseconds);
}

void forget_other_readers() noexcept {
  any_reader([](ThreadRecord& reader) {
    if (&reader != this_reader && reader.taken.load()) release(reader);
    return false;
  });
}

}  // namespace hookline::impl
