// Gathers what a session saw into one report.
#pragma once

#include <map>

#include "model/notices.h"
#include "session/session.h"
#include "sources/uprobe/stream/stream.h"

namespace hookline {

class Recorder {
 public:
  Recorder(const SessionSettings& settings, StreamOutputs outputs);

  // For the session, which must not outlive this.
  SessionHooks hooks();

  // After the session's start. Throws Error.
  void start(Session& session);

  [[nodiscard]] bool has_lost_its_reader() const {
    return stream_ && stream_->has_lost_its_reader();
  }

  // Finishes the session.
  Snapshot finish(Session& session);

  // After that. Throws an Error if --follow or --trace could not be written.
  void check_stream() const;

 private:
  void note_unheld_loads(const volatile hl_board& board);

  std::map<std::uint64_t, ProcessReport> reports_;  // in the order in which they were found
  std::map<std::uint64_t, SubjectId> timelines_;    // of those that have one
  Notices notices_;
  std::optional<Stream> stream_;
  std::uint64_t started_unix_ns_ = 0;
};

}  // namespace hookline
