// Reads version 4 of nettrace, the format in which EventPipe streams. The bytes are untrusted.
//
// A stream is a row of objects: one header, and then blocks. A block of metadata gives numbers to
// kinds of event, and a block of events has each one's header as changes from the one before. The
// runtime writes one thread's events at a time, so they are held here until their order is known.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/time.h"

namespace hookline {

struct PipeEvent {
  std::uint32_t id;  // as its provider numbers it
  std::uint64_t thread;
  Clock::time_point time;  // by the clock of the process
  std::string payload;     // its first bytes
};

class NettraceReader {
 public:
  static constexpr size_t max_block_bytes = size_t{1} << 20U;
  static constexpr size_t max_kinds = 4096;
  static constexpr size_t max_threads = 65536;
  static constexpr size_t max_held_events = 16384;
  static constexpr size_t max_payload_bytes = 1024;

  using Taker = std::function<void(const PipeEvent&)>;

  // `take` gets the events of that provider, in the order of their times.
  NettraceReader(std::string_view provider, Taker take)
      : provider_{provider}, take_{std::move(take)} {}

  // The next bytes of the stream. Throws an Error that says what is wrong with them.
  void add(std::string_view bytes);
  // Hands over the events that it holds. Call it when no earlier one is likely to come.
  void release_all();

  [[nodiscard]] bool holds_events() const { return !held_.empty(); }
  // Whether the mark of a proper end has come.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  // The events for which the runtime had no room, of any provider.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  struct Record;

  size_t take_object(std::string_view bytes);
  void take_header(std::string_view body);
  static void for_each_record(std::string_view block,
                              const std::function<void(const Record&)>& visit);
  void take_kind(const Record& record);
  void take_event(const Record& record);
  void take_sequence_point(std::string_view block);
  void note_sequence(std::uint64_t thread, std::uint32_t number, bool is_of_event);
  void release_until(Clock::time_point time);

  std::string provider_;
  Taker take_;
  std::string pending_;         // the start of an object
  std::uint64_t position_ = 0;  // of that, in the stream
  bool has_header_ = false;
  bool is_whole_ = false;
  std::uint64_t dropped_ = 0;
  std::map<std::uint32_t, std::uint32_t> ids_;        // by the stream's number for the kind
  std::map<std::uint64_t, std::uint32_t> sequences_;  // each thread's last number
  std::multimap<Clock::time_point, PipeEvent> held_;
};

// Up to the NUL that ends it, or to the end of the bytes. Removes it from them.
std::string take_utf16_text(std::string_view& bytes);

}  // namespace hookline
