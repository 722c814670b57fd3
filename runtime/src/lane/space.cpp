#include "space.h"

#include <fcntl.h>
#include <hookline/layout.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

// A module that links a copy of this library on behalf of a stock runtime defines this. The default
// is in controls.cpp, because gold gives an undefined weak symbol an address.
extern "C" __attribute__((visibility("hidden"))) const char hookline_runtime_name[];

namespace hookline::lane {

constinit std::atomic<Arena*> arena{nullptr};

namespace {

constexpr size_t cache_line = 64;

// These outlive a fork, as the descriptor does.
constinit int own_descriptor = -1;
constinit struct stat own_status {};

// The header has a copy, which the process must not trust.
constinit std::atomic<uint32_t> chunks_taken{0};

// Null if the kernel refuses either call.
void* map(size_t bytes, int flags, int descriptor, int advice) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, descriptor, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  madvise(memory, bytes, MADV_DONTDUMP);
  if (madvise(memory, bytes, advice) == 0) return memory;
  munmap(memory, bytes);
  return nullptr;
}

Arena* find_or_map_arena() {
  Arena* known = arena.load();
  if (known != nullptr) return known;
  auto* made =
      static_cast<Arena*>(map(arena_bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1, MADV_WIPEONFORK));
  if (made == nullptr || arena.compare_exchange_strong(known, made)) return made;
  munmap(made, arena_bytes);
  return known;
}

// The program may have closed it, and used its number again.
void close_file_of_parent() {
  struct stat status {};
  if (own_descriptor >= 0 && fstat(own_descriptor, &status) == 0 &&
      status.st_dev == own_status.st_dev && status.st_ino == own_status.st_ino)
    close(own_descriptor);
  own_descriptor = -1;
}

int make_file() {
  // Past this limit the kernel would send a fatal signal.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < file_bytes) return -1;
  const int lowest = memfd_create(file_name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (lowest < 0) return -1;
  // The program may count on getting the lowest numbers.
  int file = fcntl(lowest, F_DUPFD_CLOEXEC, 63);
  if (file < 0) file = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(lowest);
  if (file < 0 || (ftruncate(file, file_bytes) == 0 && fstat(file, &own_status) == 0 &&
                   fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
    return file;
  close(file);
  return -1;
}

int open_file_once() {
  // The program's own memory would be short of what the lane reserves.
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur < 16 * (arena_bytes + file_bytes))
    return -1;
  Arena* memory = find_or_map_arena();
  if (memory == nullptr || memory->was_tried.exchange(true)) return -1;
  close_file_of_parent();
  const int file = make_file();
  if (file < 0) return -1;
  auto* header = static_cast<Header*>(map(file_bytes, MAP_SHARED, file, MADV_DONTFORK));
  if (header == nullptr) {
    close(file);
    return -1;
  }
  header->version = HOOKLINE_LANE_VERSION;
  std::memcpy(header->runtime, hookline_runtime_name,
              strnlen(hookline_runtime_name, sizeof header->runtime - 1));
  header->chunks = chunks_taken = 1;
  __atomic_store_n(&header->magic, magic, __ATOMIC_RELEASE);
  memory->used = cache_line;
  memory->header.store(header);
  return own_descriptor = file;
}

bool uses_less_than(size_t quarters) {
  return chunks_taken.load(std::memory_order_relaxed) * chunk_bytes < file_bytes / 4 * quarters &&
         arena.load()->used.load(std::memory_order_relaxed) < arena_bytes / 4 * quarters;
}

}  // namespace

int open_file() noexcept {
  const int saved_errno = errno;
  const int file = open_file_once();
  errno = saved_errno;
  return file;
}

void* take_from_arena(size_t bytes) noexcept {
  static_assert(sizeof(Arena) <= cache_line);
  Arena* memory = arena.load();
  bytes = (bytes + cache_line - 1) / cache_line * cache_line;
  size_t used = memory->used.load();
  do {
    if (bytes > arena_bytes - used) return nullptr;
  } while (!memory->used.compare_exchange_weak(used, used + bytes));
  return reinterpret_cast<char*>(memory) + used;
}

uint32_t take_chunk() noexcept {
  uint32_t chunk = chunks_taken.load();
  do {
    if (chunk == file_bytes / chunk_bytes) return 0;
  } while (!chunks_taken.compare_exchange_weak(chunk, chunk + 1));
  // Another thread may have taken the next chunk, and not have said so yet.
  uint64_t& shown = open_header()->chunks;
  for (uint64_t old = load(shown); old <= chunk;) {
    if (__atomic_compare_exchange_n(&shown, &old, chunk + 1, true, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED))
      break;
  }
  return static_cast<uint32_t>(chunk * chunk_bytes);
}

bool has_room_for_paths() noexcept { return uses_less_than(2); }
bool has_room_for_rows() noexcept { return uses_less_than(3); }

}  // namespace hookline::lane
