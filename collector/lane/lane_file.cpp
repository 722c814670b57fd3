#include "lane/lane_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace hookline {
namespace {

constexpr size_t words_in_chunk = lane::chunk_bytes / sizeof(std::uint64_t);

template <typename Word>
Word load(const Word& word) {
  return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

template <typename Word>
void store(Word& word, Word value) {
  __atomic_store_n(&word, value, __ATOMIC_RELEASE);
}

template <typename Content>
std::shared_ptr<Content> map_shared(const Fd& file, size_t bytes, int protection) {
  void* memory = mmap(nullptr, bytes, protection, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) throw Error{"it cannot be mapped: {}", reason(errno)};
  return {static_cast<Content*>(memory), [bytes](Content* start) { munmap(start, bytes); }};
}

// Any other file could make a read of its mapping hang, or raise SIGBUS.
void require_sealed_memory(const Fd& file) {
  struct statfs system {};
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstatfs(file.get(), &system) != 0 ||
      system.f_type != TMPFS_MAGIC)
    throw Error{"it is not memory that is sealed against shrinking"};
}

}  // namespace

bool LaneFile::is_blank(const Fd& file) {
  std::uint32_t magic = 1;
  return fcntl(file.get(), F_GET_SEALS) > 0 &&
         pread(file.get(), &magic, sizeof magic, 0) == sizeof magic && magic == 0;
}

LaneFile::LaneFile(const Fd& file) {
  require_sealed_memory(file);
  const auto size = static_cast<size_t>(version_of(file).size);
  if (size < lane::chunk_bytes) throw Error{"it has shrunk to {} bytes", size};
  const Fd writable{::open(file.path().c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK)};
  if (!writable) throw Error{"it cannot be opened: {}", reason(errno)};
  header_ = map_shared<lane::Header>(writable, lane::chunk_bytes, PROT_READ | PROT_WRITE);
  if (load(header_->magic) != lane::magic) throw Error{"its header is garbage"};
  if (const std::uint32_t version = load(header_->version); version != HOOKLINE_LANE_VERSION)
    throw Error{"it has version {}, which needs a newer hookline", version};
  if (size != lane::file_bytes) throw Error{"it has {} bytes, and not {}", size, lane::file_bytes};
  words_ = map_shared<std::uint64_t>(file, size, PROT_READ);
  runtime_.assign(header_->runtime, sizeof header_->runtime);
  runtime_.resize(std::strlen(runtime_.c_str()));
}

LaneWords LaneFile::copy() const {
  const std::uint64_t chunks = load(header_->chunks);
  if (chunks == 0 || chunks > lane::file_bytes / lane::chunk_bytes)
    throw Error{"its header is garbage"};
  LaneWords copy;
  copy.reserve(chunks * words_in_chunk);
  // Reading a hole fills it, at the collector's cost. A thread writes its chunk as soon as it has
  // it.
  size_t holes_left = 64;
  for (size_t first = 0; first < chunks * words_in_chunk; first += words_in_chunk) {
    copy.resize(first + words_in_chunk);
    const std::uint64_t* chunk = words_.get() + first;
    copy[first] = load(*chunk);
    if (copy[first] == 0 && holes_left-- == 0) throw Error{"it claims chunks that are empty"};
    const size_t bytes =
        first == 0 ? sizeof(lane::Header) : std::min(copy[first], lane::chunk_bytes);
    // Backwards, so that no span is seen to have ended without having begun.
    for (size_t word = bytes / sizeof *chunk; word > 1; --word)
      copy[first + word - 1] = load(chunk[word - 1]);
  }
  // Or the pages would count as the collector's own.
  madvise(words_.get(), chunks * lane::chunk_bytes, MADV_DONTNEED);
  return copy;
}

bool LaneFile::is_unread() const { return load(header_->state) == lane::unread; }

bool LaneFile::has_records() const { return load(header_->chunks) != 1; }

std::uint64_t LaneFile::forks_unanswered() const { return load(header_->forks_unanswered); }

void LaneFile::open(const lane::ClockSetting& clock) {
  if (!is_unread()) return;
  store(header_->clock.ns_per_tick, clock.ns_per_tick);
  store(header_->clock.reading_ns, clock.reading_ns);
  store(header_->state, lane::counting);
}

void LaneFile::close() { store(header_->state, lane::closed); }

void LaneFile::answer_fork(const std::function<bool()>& is_safe) {
  const std::uint64_t asked = load(header_->forks_asked);
  if (std::exchange(forks_answered_, asked) != asked)
    store(header_->fork_answer, 2 * asked + (is_safe() ? 1 : 0));
}

}  // namespace hookline
