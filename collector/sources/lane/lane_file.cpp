#include "sources/lane/lane_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "binary/probe_file.h"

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

std::optional<std::uint32_t> LaneFile::other_version_at_rest(const Fd& file) {
  lane::Header header{};
  if (fcntl(file.get(), F_GET_SEALS) <= 0 ||
      pread(file.get(), &header, sizeof header, 0) != sizeof header ||
      header.magic != lane::magic || header.version == HOOKLINE_LANE_VERSION ||
      header.state != lane::unread)
    return std::nullopt;
  return header.version;
}

LaneFile::LaneFile(const Fd& file) {
  require_sealed_memory(file);
  size_ = static_cast<size_t>(version_of(file).size);
  if (size_ < lane::chunk_bytes) throw Error{"it has shrunk to {} bytes", size_};
  const Fd writable{::open(file.path().c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK)};
  if (!writable) throw Error{"it cannot be opened: {}", reason(errno)};
  header_ = map_shared<lane::Header>(writable, lane::chunk_bytes, PROT_READ | PROT_WRITE);
  if (load(header_->magic) != lane::magic) throw Error{"its header is garbage"};
  if (const std::uint32_t version = load(header_->version); version != HOOKLINE_LANE_VERSION)
    throw Error{"{}", other_lane_version(version)};
  if (load(header_->features) != 0) throw Error{"it has features that need a newer hookline"};
  if (size_ > lane::max_file_bytes)
    throw Error{"it has {} bytes, and the limit is {}", size_, lane::max_file_bytes};
  words_ = map_shared<std::uint64_t>(file, size_, PROT_READ);
  runtime_.assign(header_->runtime, sizeof header_->runtime);
  runtime_.resize(std::strlen(runtime_.c_str()));
}

LaneWords LaneFile::copy() const {
  const std::uint64_t chunks = load(header_->chunks);
  if (chunks == 0 || chunks > size_ / lane::chunk_bytes) throw Error{"its header is garbage"};
  LaneWords copy(chunks * words_in_chunk);
  // Reading a hole fills it, at the collector's cost. A thread writes its chunk as soon as it has
  // it, but any number of threads may be stopped between the two.
  size_t holes_left = 1024;
  // Backwards, so that no record is seen without its parent, and no end without its begin.
  for (size_t first = copy.size(); first != 0;) {
    first -= words_in_chunk;
    const std::uint64_t* chunk = words_.get() + first;
    copy[first] = load(*chunk);
    if (copy[first] == 0 && holes_left-- == 0) throw Error{"it claims chunks that are empty"};
    const size_t bytes = first == 0
                             ? sizeof(lane::Header)
                             : std::min<size_t>(std::bit_cast<lane::ChunkHead>(copy[first]).bytes,
                                                lane::chunk_bytes);
    for (size_t word = bytes / sizeof *chunk; word > 1; --word)
      copy[first + word - 1] = load(chunk[word - 1]);
  }
  // Or the pages would count as the collector's own.
  madvise(words_.get(), chunks * lane::chunk_bytes, MADV_DONTNEED);
  return copy;
}

bool LaneFile::is_unread() const { return load(header_->state) == lane::unread; }

std::uint64_t LaneFile::forks_unanswered() const { return load(header_->forks_unanswered); }

void LaneFile::open(const lane::ClockSetting& clock, lane::Threads threads) {
  store(header_->clock.ns_per_tick, clock.ns_per_tick);
  store(header_->clock.reading_ns, clock.reading_ns);
  store(header_->threads, threads);
  store(header_->state, lane::counting);
}

void LaneFile::answer_questions(const std::function<bool(lane::Topic, int thread)>& is_safe) {
  // A reading of the threads serves only the questions that were asked before it.
  std::array<std::uint64_t, lane::max_questions> asked{};
  for (size_t place = 0; place < asked.size(); ++place)
    asked.at(place) = load(header_->questions[place].asked) & ~lane::answer_is_yes;
  bool has_answered = false;
  for (size_t place = 0; place < asked.size(); ++place) {
    const std::uint64_t question = asked.at(place);
    std::uint64_t& answer = header_->questions[place].answer;
    if ((load(answer) & ~lane::answer_is_yes) == question) continue;
    const bool is_yes = is_safe(static_cast<lane::Topic>(question & lane::may_child_open),
                                static_cast<int>(question & lane::asker_mask));
    store(answer, question | (is_yes ? lane::answer_is_yes : 0));
    has_answered = true;
  }
  if (has_answered) __atomic_add_fetch(&header_->answer_rounds, 1, __ATOMIC_RELEASE);
}

}  // namespace hookline
