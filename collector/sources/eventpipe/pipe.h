// One stream of events from one process, from the search for its socket to its last byte.
//
// No step waits for the process, which may be stopped or may not be what it seems.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"
#include "sources/eventpipe/commands.h"
#include "sources/eventpipe/nettrace.h"

namespace hookline {

class Pipe {
 public:
  enum class Stage : std::uint8_t { searching, connected, asked, streaming, closed };

  // The events that `take` gets have their times by the collector's clock. `needs_time_limit` is
  // false only if the user takes the risk of holding the process up.
  Pipe(int pid, const Subscription& subscription, bool needs_time_limit,
       NettraceReader::Taker take);
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  // Goes as far as it can now, and returns how many bytes it has read. `thread` is one of the
  // process that is alive. Throws Error.
  size_t advance(int thread);
  // Asks the runtime to send its last events, and to end the stream.
  void ask_to_stop(int thread);

  [[nodiscard]] Stage stage() const { return stage_; }
  // Whether it was streaming, even if it has closed since.
  [[nodiscard]] bool has_streamed() const { return number_.has_value(); }
  // What keeps it from calling the process, as in headroom.h.
  [[nodiscard]] const std::optional<std::string>& lack() const { return lack_; }
  [[nodiscard]] int descriptor() const { return connection_.get(); }
  [[nodiscard]] NettraceReader& reader() { return reader_; }

 private:
  size_t receive();
  void take_bytes(std::string_view bytes);

  int pid_;
  Subscription subscription_;
  bool needs_time_limit_;
  NettraceReader reader_;
  Stage stage_ = Stage::searching;
  std::string path_;
  std::optional<std::string> lack_;
  Fd connection_;
  Fd stopper_;
  std::string answer_;
  std::optional<std::uint64_t> number_;  // by which the runtime knows the stream
  Nanoseconds clock_offset_{};           // for a process in another time namespace
};

}  // namespace hookline
