#include "sources/eventpipe/nettrace.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view stream_start = "Nettrace\x14\0\0\0!FastSerialization.1"sv;
constexpr std::string_view object_start = "\x05\x05\x01"sv;  // and that of its type
constexpr char object_end = 6;
constexpr char stream_end = 1;

// The fields of a whole block.
class BlockCursor {
 public:
  explicit BlockCursor(std::string_view bytes) : rest_{bytes} {}

  [[nodiscard]] bool is_at_end() const { return rest_.empty(); }

  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) throw Error{"a field runs past the end of its block"};
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  template <typename Number>
  Number take() {
    return record_as<Number>(take(sizeof(Number)));
  }

  std::uint64_t take_varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = take<std::uint8_t>();
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    throw Error{"a number has no end"};
  }

 private:
  std::string_view rest_;
};

// Sums and differences of two such times cannot overflow.
Clock::time_point time_of(std::uint64_t ticks) {
  if (ticks >> 61U != 0) throw Error{"a time is out of range"};
  return moment_at(ticks);
}

}  // namespace

struct NettraceReader::Record {
  std::uint32_t kind = 0;
  std::uint32_t sequence = 0;
  std::uint64_t writing_thread = 0;
  std::uint64_t thread = 0;
  std::uint64_t ticks = 0;
  bool is_oldest = false;  // no later record has an earlier time
  std::string_view payload{};
};

std::string take_utf16_text(std::string_view& bytes) {
  size_t size = 0;
  while (size + 1 < bytes.size() && (bytes[size] != 0 || bytes[size + 1] != 0)) size += 2;
  std::string text = from_utf16(bytes.substr(0, size));
  bytes.remove_prefix(std::min(size + 2, bytes.size()));
  return text;
}

void NettraceReader::add(std::string_view bytes) {
  pending_ += bytes;
  std::string_view rest = pending_;
  while (const size_t size = rest.empty() ? 0 : take_object(rest)) {
    rest.remove_prefix(size);
    position_ += size;
  }
  pending_.erase(0, pending_.size() - rest.size());
  if (pending_.empty()) pending_.shrink_to_fit();
}

// Returns its size, or 0 if it has not all come.
size_t NettraceReader::take_object(std::string_view bytes) {
  const auto require_start = [bytes](std::string_view start, const char* fault) {
    if (!start.starts_with(bytes.substr(0, start.size()))) throw Error{"{}", fault};
  };
  if (position_ == 0) {
    require_start(stream_start, "it does not begin as nettrace 4 does");
    return bytes.size() < stream_start.size() ? 0 : stream_start.size();
  }
  if (is_whole_) throw Error{"it goes on after its end"};
  if (bytes.front() == stream_end) {
    is_whole_ = true;
    release_all();
    return 1;
  }
  require_start(object_start, "an object does not start where it should");

  // The type has two versions and a name. The header has a fixed size, and a block states its own.
  constexpr size_t name_size_at = object_start.size() + 2 * sizeof(std::uint32_t);
  constexpr size_t name_at = name_size_at + sizeof(std::uint32_t);
  constexpr size_t longest_name = 32;
  constexpr size_t header_bytes = 48;
  if (bytes.size() < name_at) return 0;
  const size_t name_size = record_as<std::uint32_t>(bytes.substr(name_size_at));
  if (name_size > longest_name) throw Error{"an object has no proper type"};
  size_t body_at = name_at + name_size + 1;
  if (bytes.size() < body_at + sizeof(std::uint32_t)) return 0;
  const std::string_view type = bytes.substr(name_at, name_size);
  size_t body_size = header_bytes;
  if (type != "Trace") {
    if (!has_header_) throw Error{"it has no header"};
    body_size = record_as<std::uint32_t>(bytes.substr(body_at));
    body_at += sizeof(std::uint32_t);
    body_at += (0 - (position_ + body_at)) % sizeof(std::uint32_t);
  }
  if (body_size > max_block_bytes)
    throw Error{"a block is larger than {} KiB, the limit", max_block_bytes >> 10U};
  if (bytes.size() <= body_at + body_size) return 0;
  if (bytes[body_at + body_size] != object_end)
    throw Error{"an object does not end where it should"};

  const std::string_view body = bytes.substr(body_at, body_size);
  if (type == "Trace") take_header(body);
  if (type == "MetadataBlock")
    for_each_record(body, [this](const Record& each) { take_kind(each); });
  if (type == "EventBlock") for_each_record(body, [this](const Record& each) { take_event(each); });
  if (type == "SPBlock") take_sequence_point(body);
  return body_at + body_size + 1;
}

void NettraceReader::take_header(std::string_view body) {
  constexpr size_t frequency_at = 24;
  if (record_as<std::uint64_t>(body.substr(frequency_at)) != std::nano::den)
    throw Error{"its clock does not count in nanoseconds"};
  has_header_ = true;
}

void NettraceReader::for_each_record(std::string_view block,
                                     const std::function<void(const Record&)>& visit) {
  enum Change : std::uint8_t {
    of_kind = 1,
    of_writer = 2,
    of_thread = 4,
    of_stack = 8,
    of_activity = 16,
    of_related_activity = 32,
    is_oldest = 64,
    of_size = 128
  };
  constexpr size_t activity_bytes = 16;
  const auto [head_bytes, flags] = record_as<std::array<std::uint16_t, 2>>(block);
  if (flags % 2 == 0) throw Error{"a block's events are not in the short form"};
  BlockCursor cursor{block};
  cursor.take(head_bytes);
  Record record;
  for (std::uint64_t size = 0; !cursor.is_at_end(); visit(record)) {
    const auto changes = cursor.take<std::uint8_t>();
    const auto has = [changes](Change change) { return (changes & change) != 0; };
    if (has(of_kind)) record.kind = static_cast<std::uint32_t>(cursor.take_varint());
    if (has(of_writer)) {
      record.sequence += static_cast<std::uint32_t>(cursor.take_varint());
      record.writing_thread = cursor.take_varint();
      cursor.take_varint();  // its processor
    }
    ++record.sequence;
    if (has(of_thread)) record.thread = cursor.take_varint();
    if (has(of_stack)) cursor.take_varint();
    record.ticks += cursor.take_varint();
    if (has(of_activity)) cursor.take(activity_bytes);
    if (has(of_related_activity)) cursor.take(activity_bytes);
    record.is_oldest = has(is_oldest);
    if (has(of_size)) size = cursor.take_varint();
    record.payload = cursor.take(size);
  }
}

void NettraceReader::take_kind(const Record& record) {
  std::string_view rest = record.payload;
  const auto kind = BlockCursor{rest}.take<std::uint32_t>();
  rest.remove_prefix(sizeof kind);
  if (take_utf16_text(rest) != provider_) return;
  ids_[kind] = BlockCursor{rest}.take<std::uint32_t>();
  if (ids_.size() > max_kinds)
    throw Error{"it has more than {} kinds of event, the limit", max_kinds};
}

void NettraceReader::take_event(const Record& record) {
  note_sequence(record.writing_thread, record.sequence, true);
  const Clock::time_point time = time_of(record.ticks);
  if (const auto id = ids_.find(record.kind); id != ids_.end()) {
    held_.emplace(time, PipeEvent{id->second, record.thread, time,
                                  std::string{record.payload.substr(0, max_payload_bytes)}});
  }
  if (record.is_oldest) release_until(time);
  if (held_.size() > max_held_events) release_until(held_.begin()->first);
}

// All earlier events come before it, and it lists the last number of each thread that is alive.
void NettraceReader::take_sequence_point(std::string_view block) {
  BlockCursor cursor{block};
  cursor.take<std::uint64_t>();
  std::map<std::uint64_t, std::uint32_t> alive;
  for (auto left = cursor.take<std::uint32_t>(); left != 0; --left) {
    const auto thread = cursor.take<std::uint64_t>();
    note_sequence(thread, cursor.take<std::uint32_t>(), false);
    alive.emplace(thread, sequences_.at(thread));
  }
  sequences_ = std::move(alive);
  release_all();
}

// A thread numbers its events from 1, whether or not they find room. A number that falls is that of
// a new thread with the same identity.
void NettraceReader::note_sequence(std::uint64_t thread, std::uint32_t number, bool is_of_event) {
  // Between two sequence points, threads that have ended pile up.
  if (sequences_.size() >= max_threads && !sequences_.contains(thread))
    sequences_.erase(sequences_.begin());
  std::uint32_t& last = sequences_[thread];
  const auto ahead = static_cast<std::int32_t>(number - last);
  if (ahead > 0) dropped_ += static_cast<std::uint32_t>(ahead) - (is_of_event ? 1U : 0U);
  if (ahead > 0 || is_of_event) last = number;
}

void NettraceReader::release_until(Clock::time_point time) {
  while (!held_.empty() && held_.begin()->first <= time)
    take_(held_.extract(held_.begin()).mapped());
}

void NettraceReader::release_all() { release_until(Clock::time_point::max()); }

}  // namespace hookline
