// --trace: the stream in Chrome's trace event format, which Perfetto's UI opens.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "outputs/stream/event.h"

namespace hookline {

class TraceWriter {
 public:
  // After any whole number of events, this makes the file valid.
  static constexpr std::string_view ending = "\n]}\n";

  explicit TraceWriter(std::uint64_t started_unix_ns);

  // A thread's spans must come in the order of their ends.
  void add(const Origin& origin, const StreamEvent& event);
  void add(const Origin& origin, const Lapse& lapse);

  // Whole events, for the caller to write and clear.
  std::string& pending() { return text_; }

 private:
  struct Extent {
    std::uint64_t from_ns;
    std::uint64_t until_ns;
  };

  struct Track {
    int pid = 0;
    std::string name;
    std::deque<Extent> outermost;          // the latest spans that no other has enclosed yet
    std::uint64_t forgotten_until_ns = 0;  // the end of the spans before those

    // Returns false if it would cross one of those.
    bool nest(Extent span);
  };

  Track& track_of(const Origin& origin, const StreamEvent& event);
  void name_process(const Origin& origin);
  void add_name(std::string_view kind, int pid, int thread, std::string_view name);
  void open_event(char phase, std::string_view name, std::string_view category, int pid, int thread,
                  std::uint64_t at_ns);
  void add_beside(std::string_view name, std::string_view category, int pid, int thread,
                  Extent extent, const std::vector<Field>& fields);
  void close_event(const std::vector<Field>& fields);

  std::string text_;
  bool is_empty_ = true;
  std::uint64_t last_id_ = 0;
  std::uint64_t latest_end_ns_ = 0;
  std::uint64_t tracks_forgotten_at_ns_ = 0;
  std::map<int, std::string> commands_;
  std::unordered_map<int, Track> tracks_;
};

}  // namespace hookline
