#include "sources/lane/lane_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/bytes.h"
#include "base/error.h"
#include "binary/probe_file.h"

namespace hookline {
namespace {

constexpr size_t words_in_chunk = HOOKLINE_LANE_CHUNK_BYTES / sizeof(std::uint64_t);
constexpr size_t words_in_ring = HOOKLINE_LANE_RING_BYTES / sizeof(std::uint64_t);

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
  hookline_lane_header header{};
  if (fcntl(file.get(), F_GET_SEALS) <= 0 ||
      pread(file.get(), &header, sizeof header, 0) != sizeof header ||
      header.magic != HOOKLINE_LANE_MAGIC || header.version == HOOKLINE_LANE_VERSION ||
      header.state != HOOKLINE_LANE_UNREAD)
    return std::nullopt;
  return header.version;
}

LaneFile::LaneFile(const Fd& file) {
  require_sealed_memory(file);
  size_ = static_cast<size_t>(version_of(file).size);
  if (size_ < HOOKLINE_LANE_CHUNK_BYTES + HOOKLINE_LANE_RING_BYTES)
    throw Error{"it has shrunk to {} bytes", size_};
  const Fd writable{::open(file.path().c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK)};
  if (!writable) throw Error{"it cannot be opened: {}", reason(errno)};
  header_ =
      map_shared<hookline_lane_header>(writable, HOOKLINE_LANE_CHUNK_BYTES, PROT_READ | PROT_WRITE);
  if (load(header_->magic) != HOOKLINE_LANE_MAGIC) throw Error{"its header is garbage"};
  if (const std::uint32_t version = load(header_->version); version != HOOKLINE_LANE_VERSION)
    throw Error{"{}", other_lane_version(version)};
  if (load(header_->features) != 0) throw Error{"it has features that need a newer hookline"};
  if (size_ > HOOKLINE_LANE_MAX_BYTES)
    throw Error{"it has {} bytes, and the limit is {}", size_, HOOKLINE_LANE_MAX_BYTES};
  words_ = map_shared<std::uint64_t>(file, size_, PROT_READ);
  runtime_.assign(header_->runtime, sizeof header_->runtime);
  runtime_.resize(std::strlen(runtime_.c_str()));
}

LaneWords LaneFile::copy() const {
  // Whatever a record up to this one refers to is in the chunks from now on.
  const std::uint64_t last_serial = load(header_->records);
  const std::uint64_t chunks = load(header_->chunks);
  if (chunks == 0 || chunks > (size_ - HOOKLINE_LANE_RING_BYTES) / HOOKLINE_LANE_CHUNK_BYTES)
    throw Error{"its header is garbage"};
  LaneWords copy(chunks * words_in_chunk);
  // Reading a hole fills it, at the collector's cost. A thread writes its chunk as soon as it has
  // it, but any number of threads may be stopped between the two.
  size_t holes_left = 1024;
  // Backwards, so that a tally's ends are read before its begins.
  for (size_t first = copy.size(); first != 0;) {
    first -= words_in_chunk;
    const std::uint64_t* chunk = words_.get() + (first == 0 ? 0 : words_in_ring + first);
    copy[first] = load(*chunk);
    if (copy[first] == 0 && holes_left-- == 0) throw Error{"it claims chunks that are empty"};
    const size_t bytes = first == 0 ? sizeof(hookline_lane_header)
                                    : std::min(copy[first], HOOKLINE_LANE_CHUNK_BYTES);
    for (size_t word = bytes / sizeof *chunk; word > 1; --word)
      copy[first + word - 1] = load(chunk[word - 1]);
  }
  copy[offsetof(hookline_lane_header, records) / sizeof copy[0]] = last_serial;
  // Or the pages would count as the collector's own.
  madvise(words_.get(), HOOKLINE_LANE_RING_BYTES + chunks * HOOKLINE_LANE_CHUNK_BYTES,
          MADV_DONTNEED);
  return copy;
}

void LaneFile::begin_gauge_round() {
  __atomic_add_fetch(&header_->gauge_round, 1, __ATOMIC_SEQ_CST);
}

void LaneFile::stream_calls_from(std::uint64_t shortest_ns, bool is_only_reader) {
  const std::uint64_t others = is_only_reader ? 0 : load(header_->shortest_streamed_ns);
  if (others == 0 || (shortest_ns != 0 && shortest_ns < others))
    store(header_->shortest_streamed_ns, shortest_ns);
}

std::uint64_t LaneFile::calls_streamed() const { return load(header_->streamed); }

std::optional<hookline_lane_slow_call> LaneFile::slow_call(std::uint64_t number) const {
  const auto& place = reinterpret_cast<const hookline_lane_slow_call*>(
      words_.get() + words_in_chunk)[(number - 1) % HOOKLINE_LANE_RING_PLACES];
  const hookline_lane_slow_call call{load(place.number), load(place.row),
                                     load(place.thread), load(place.coroutine),
                                     load(place.end),    load(place.duration_ns)};
  if (call.number != number || load(place.number) != number) return std::nullopt;
  return call;
}

std::optional<std::string> LaneFile::first_label_at(std::uint32_t offset) const {
  struct Start {
    hookline_lane_record head;
    std::uint64_t length;
  };
  const std::string_view file{reinterpret_cast<const char*>(words_.get()), size_};
  const std::string_view bytes = file.substr(std::min(size_, HOOKLINE_LANE_RING_BYTES + offset));
  if (bytes.size() < sizeof(Start)) return std::nullopt;
  const auto start = record_as<Start>(bytes);
  if (start.head.kind != HOOKLINE_LANE_ROW) return std::nullopt;
  std::string text{bytes.substr(sizeof start, std::min(start.length, HOOKLINE_LANE_MAX_TEXT))};
  if (start.length > HOOKLINE_LANE_MAX_TEXT) text.push_back('\0');
  return text;
}

bool LaneFile::is_unread() const { return load(header_->state) == HOOKLINE_LANE_UNREAD; }

std::uint64_t LaneFile::forks_unanswered() const { return load(header_->forks_unanswered); }

void LaneFile::open(const hookline_lane_clock& clock, hookline_lane_threads threads) {
  store(header_->clock.ns_per_cycle, clock.ns_per_cycle);
  store(header_->clock.reading_ns, clock.reading_ns);
  store(header_->threads, std::uint64_t{threads});
  store(header_->state, std::uint64_t{HOOKLINE_LANE_COUNTING});
}

void LaneFile::answer_questions(
    const std::function<bool(std::uint64_t topic, int thread)>& is_safe) {
  // A reading of the threads serves only the questions that were asked before it.
  std::array<std::uint64_t, HOOKLINE_LANE_QUESTIONS> asked{};
  for (size_t place = 0; place < asked.size(); ++place)
    asked.at(place) = load(header_->questions[place].asked) & ~HOOKLINE_LANE_YES;
  bool has_answered = false;
  for (size_t place = 0; place < asked.size(); ++place) {
    const std::uint64_t question = asked.at(place);
    std::uint64_t& answer = header_->questions[place].answer;
    if ((load(answer) & ~HOOKLINE_LANE_YES) == question) continue;
    const bool is_yes = is_safe(question & HOOKLINE_LANE_MAY_CHILD_OPEN,
                                static_cast<int>(question & HOOKLINE_LANE_ASKER_MASK));
    store(answer, question | (is_yes ? HOOKLINE_LANE_YES : 0));
    has_answered = true;
  }
  if (has_answered) __atomic_add_fetch(&header_->answer_rounds, 1, __ATOMIC_RELEASE);
}

}  // namespace hookline
