#include "space.h"

#include <fcntl.h>
#include <hookline/layout.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>

#include "confinement.h"
#include "consent.h"
#include "for_bridges.h"
#include "launcher.h"
#include "region.h"
#include "system_call.h"

namespace hookline::lane {

constinit std::atomic<Arena*> arena{nullptr};

namespace {

constexpr size_t cache_line = 64;
constexpr size_t kibibyte = 1024;
constexpr size_t mebibyte = 1024 * kibibyte;
constexpr size_t largest_page = 64 * kibibyte;
constexpr size_t first_bytes = 256 * kibibyte;  // of each region
constexpr size_t max_arena_bytes = 2 * max_file_bytes;

// Of the program's RLIMIT_AS, the lane takes one part in this many at most.
constexpr size_t share_of_address_space = 16;

struct Allowance {
  size_t limit;  // on the file's use; that on the arena's is twice as high
  size_t spare;  // what must stay free in both, for the needs that follow
};

// By Need.
constexpr std::array<Allowance, 5> allowances{{{16 * mebibyte, 96 * kibibyte},
                                               {24 * mebibyte, 80 * kibibyte},
                                               {26 * mebibyte, 64 * kibibyte},
                                               {28 * mebibyte, 48 * kibibyte},
                                               {30 * mebibyte, 32 * kibibyte}}};
constexpr size_t allowance_of_thread = 32 * kibibyte;
constexpr size_t allowance_of_all_threads = 32 * mebibyte;

// These outlive a fork. So do the descriptor and the arena's mappings, which the child uses again.
constinit int own_descriptor = -1;
constinit struct stat own_status {};
constinit Region file_region;
constinit Region arena_region;
constinit std::atomic<size_t> file_limit{0};  // each is lowered when the kernel refuses more
constinit std::atomic<size_t> arena_limit{0};

// A seccomp filter is for life, so a thread that has been refused does not ask again.
constinit thread_local bool was_refused __attribute__((tls_model("initial-exec"))) = false;

bool fits_address_space(size_t more_bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 &&
         file_region.size() + arena_region.size() + more_bytes <=
             limit.rlim_cur / share_of_address_space;
}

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

void* map_for_arena(size_t bytes) {
  return map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1, MADV_WIPEONFORK);
}

// The program may have closed the descriptor. But mremap makes a second mapping of a shared file
// from a first, and that may reach further into the file.
void* map_more_of_file(size_t bytes) {
  const long overlapping = system_call(SYS_mremap, address_of(file_region.end() - largest_page), 0,
                                       largest_page + bytes, MREMAP_MAYMOVE);
  if (overlapping < 0) return nullptr;
  munmap(reinterpret_cast<char*>(overlapping), largest_page);
  return reinterpret_cast<char*>(overlapping) + largest_page;
}

// By half its size, or else by as little as makes sense.
void extend(Region& region, std::atomic<size_t>& limit, size_t least, void* (*map_more)(size_t)) {
  for (const size_t wish : {region.size() / 2, size_t{0}}) {
    const size_t bytes = std::min(
        (std::max({wish, least, first_bytes}) + largest_page - 1) / largest_page * largest_page,
        limit - region.size());
    void* memory = region.can_extend() && fits_address_space(bytes) ? map_more(bytes) : nullptr;
    if (memory == nullptr) continue;
    munlock(memory, bytes);  // after mlockall, the right to lock more is the program's
    return region.extend(memory, bytes);
  }
  limit = region.size();
}

// What a thread is waiting for.
struct Want {
  size_t file_bytes;
  size_t arena_bytes;
  size_t spare;

  [[nodiscard]] bool lacks_file() const { return !file_region.has_room(file_bytes, spare); }
  [[nodiscard]] bool lacks_arena() const { return !arena_region.has_room(arena_bytes, spare); }
  [[nodiscard]] bool is_hopeless() const {
    return (lacks_file() && file_region.size() + file_bytes + spare > file_limit) ||
           (lacks_arena() && arena_region.size() + arena_bytes + spare > arena_limit);
  }
};

// Returns whether it is worth looking again.
bool ask_and_grow(Arena& shared, const Want& want) {
  const Stamp stamp = confinement_stamp();
  const Answer answer = ask_collector(*shared.header.load(), may_grow);
  if (answer == Answer::no) was_refused = shared.may_not_sleep = true;
  if (answer != Answer::yes) return false;
  for (uint32_t left = rounds_of_patience(); shared.is_growing || shared.is_growing.exchange(true);
       --left) {
    if (left == 0) return false;
  }
  const int saved_errno = errno;
  const KernelVisit visit;
  const bool is_safe = is_still_valid(stamp);
  if (is_safe && want.lacks_file() && !want.is_hopeless())
    extend(file_region, file_limit, want.file_bytes + want.spare, map_more_of_file);
  if (is_safe && want.lacks_arena() && !want.is_hopeless())
    extend(arena_region, arena_limit, want.arena_bytes + want.spare, map_for_arena);
  errno = saved_errno;
  shared.is_growing = false;
  ++shared.consents_used;
  if (is_safe)
    system_call(SYS_futex, address_of(&shared.consents_used), FUTEX_WAKE_PRIVATE, INT32_MAX);
  return is_safe;
}

// A thread that cannot trap would lose its event by going on, so it sleeps until it may ask. This
// is the one system call without consent. It is the one that every threaded program makes itself,
// and it is left out once there is any sign of confinement.
bool sleep_in_crowd(Arena& shared, uint32_t consents_used, unsigned& sleeps_left) {
  if (sleeps_left-- == 0) shared.may_not_sleep = true;  // a signal has suspended those who ask
  if (shared.may_not_sleep || !any_lease(turns_hooks_on) ||
      load(shared.header.load()->threads) == some_confined)
    return false;
  const KernelVisit visit;
  if (!is_known_to_be_free()) return false;
  const timespec longest{0, 500'000'000};
  system_call(SYS_futex, address_of(&shared.consents_used), FUTEX_WAIT_PRIVATE, consents_used,
              address_of(&longest));
  return true;
}

// A thread spins while it waits for consent, so a crowd of them would keep the collector from ever
// answering. Only a few may ask at once.
bool provide(const Want& want) {
  constexpr uint32_t most_waiting = 4;
  Arena& shared = *arena.load();
  unsigned sleeps_left = 60;
  for (bool is_worth_it = true; want.lacks_file() || want.lacks_arena();) {
    if (!is_worth_it || was_refused || want.is_hopeless()) return false;
    const uint32_t consents_used = shared.consents_used;
    const bool may_ask = ++shared.threads_waiting <= most_waiting;
    if (may_ask) is_worth_it = ask_and_grow(shared, want);
    --shared.threads_waiting;
    if (!may_ask) is_worth_it = sleep_in_crowd(shared, consents_used, sleeps_left);
  }
  return true;
}

Arena* find_or_map_arena() {
  Arena* known = arena.load();
  if (known != nullptr) return known;
  auto* made = static_cast<Arena*>(fits_address_space(2 * first_bytes) ? map_for_arena(first_bytes)
                                                                       : nullptr);
  if (made == nullptr || arena.compare_exchange_strong(known, made)) return made;
  munmap(made, first_bytes);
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
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < first_bytes) return -1;
  file_limit = std::min<size_t>(limit.rlim_cur / largest_page * largest_page, max_file_bytes);
  const int lowest = memfd_create(file_name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (lowest < 0) return -1;
  // The program may count on getting the lowest numbers.
  int file = fcntl(lowest, F_DUPFD_CLOEXEC, 63);
  if (file < 0) file = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(lowest);
  if (file < 0 ||
      (ftruncate(file, static_cast<off_t>(file_limit)) == 0 && fstat(file, &own_status) == 0 &&
       fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
    return file;
  close(file);
  return -1;
}

int open_file_once(Caller caller) {
  Arena* memory = find_or_map_arena();
  if (memory == nullptr || memory->was_tried.exchange(true)) return -1;
  close_file_of_parent();
  const int file = make_file();
  if (file < 0) return -1;
  auto* header = static_cast<Header*>(map(first_bytes, MAP_SHARED, file, MADV_DONTFORK));
  if (header == nullptr) {
    close(file);
    return -1;
  }
  watch_confinement(caller);
  header->version = HOOKLINE_LANE_VERSION;
  std::memcpy(header->runtime, hookline_runtime_name,
              strnlen(hookline_runtime_name, sizeof header->runtime - 1));
  header->chunks = 1;
  __atomic_store_n(&header->magic, magic, __ATOMIC_RELEASE);
  file_region.forget_mappings();
  file_region.extend(header, first_bytes);
  file_region.restart(chunk_bytes);
  if (arena_region.size() == 0) arena_region.extend(memory, first_bytes);
  static_assert(sizeof(Arena) <= cache_line);
  arena_region.restart(cache_line);
  arena_limit = max_arena_bytes;
  memory->header.store(header);
  return own_descriptor = file;
}

}  // namespace

int open_file(Caller caller) noexcept {
  const int saved_errno = errno;
  const int file = open_file_once(caller);
  errno = saved_errno;
  return file;
}

bool has_room_for(Need need, size_t arena_bytes) noexcept {
  if (need == Need::essential) return true;
  const Allowance& allowance = allowances[static_cast<size_t>(need)];
  const size_t limit = allowance.limit + std::min(arena.load()->thread_count * allowance_of_thread,
                                                  allowance_of_all_threads);
  return file_region.used() < limit && arena_region.used() + arena_bytes < 2 * limit &&
         provide({0, arena_bytes, allowance.spare});
}

void* take_from_arena(size_t bytes) noexcept {
  bytes = (bytes + cache_line - 1) / cache_line * cache_line;
  char* memory = arena_region.take(bytes).memory;
  while (memory == nullptr && provide({0, bytes, 0})) memory = arena_region.take(bytes).memory;
  return memory;
}

void* take_chunk() noexcept {
  Region::Piece piece = file_region.take(chunk_bytes);
  while (piece.memory == nullptr && provide({chunk_bytes, 0, 0}))
    piece = file_region.take(chunk_bytes);
  if (piece.memory == nullptr) return nullptr;
  // Another thread may have taken the next chunk, and not have said so yet.
  const uint64_t chunks = piece.offset / chunk_bytes + 1;
  uint64_t& shown = open_header()->chunks;
  for (uint64_t old = load(shown); old < chunks;) {
    if (__atomic_compare_exchange_n(&shown, &old, chunks, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
      break;
  }
  return piece.memory;
}

uint32_t offset_in_file(const void* record) noexcept {
  return static_cast<uint32_t>(file_region.offset_of(record));
}

}  // namespace hookline::lane
