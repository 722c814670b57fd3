// The streams of one runtime in one process: it opens another when one breaks, and says what is
// missing in between.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "processes/memory.h"
#include "sources/eventpipe/pipe.h"
#include "sources/eventpipe/throttle_watch.h"
#include "sources/eventpipe/translator.h"
#include "sources/source.h"

namespace hookline {

// What all processes of one source share.
struct PipeKit {
  const SourceContext& context;
  PipeRuntime runtime;
  TallySettings tally{};
  Period counted{Clock::time_point::max(), Clock::time_point::max()};
};

// These outlast the process, and an exec.
struct PipeFigures {
  PipeFigures(const PipeKit& kit, std::uint32_t stream_subject);
  PipeFigures(const PipeFigures&) = delete;
  PipeFigures& operator=(const PipeFigures&) = delete;

  std::uint32_t subject;  // under which the session's stream has its events
  std::string version{};
  bool has_streamed = false;
  ThrottleWatch slow_pauses;
  EventTally tally;
};

class PipedProcess {
 public:
  // `saw_start` is whether the runtime has started during the watch.
  PipedProcess(const PipeKit& kit, Process& process, PipeFigures& figures, bool saw_start,
               std::optional<std::uint64_t> heap_limit_address);

  void on_scan(const Scan& scan);
  void advance_if_due(Clock::time_point now);
  void tell_if_unanswered();
  // The first of these asks the runtime to end the stream. After the second, nothing more is read.
  void ask_to_stop();
  void close(bool has_exited);

  // Whether it is worth a short wait for the stream to begin, or to end.
  [[nodiscard]] bool is_about_to_stream() const;
  [[nodiscard]] bool is_streaming() const {
    return pipe_ && pipe_->stage() == Pipe::Stage::streaming;
  }
  // To wait on, if any.
  [[nodiscard]] std::optional<int> descriptor() const;
  [[nodiscard]] Clock::time_point next_deadline() const;
  void poll_cgroups() {
    figures_.slow_pauses.poll(process_.thread(), kit_.context.settings.polls.interval);
  }
  [[nodiscard]] Clock::time_point next_cgroup_poll() const {
    return figures_.slow_pauses.next_poll();
  }
  [[nodiscard]] Clock::time_point found_at() const { return found_at_; }
  // Goes as far as it can now, and returns how many bytes it has read.
  size_t advance();

 private:
  void open();
  [[nodiscard]] bool may_have_begun() const;
  void on_streaming();
  void on_closed();
  void read_heap_limit();
  void end_stream(bool has_exited);
  void give_up(const std::string& why);
  void tell_why_not(const std::string& why);
  [[nodiscard]] std::string why_not_yet() const;

  const PipeKit& kit_;
  Process& process_;
  PipeFigures& figures_;
  std::unique_ptr<Translator> translator_;
  std::optional<Pipe> pipe_;
  std::optional<std::uint64_t> heap_limit_address_;
  ProcessMemory memory_;
  bool is_late_;                // events are missed until the first stream begins
  bool was_not_ready_ = false;  // it had no stream when the watch began
  bool has_given_up_ = false;
  bool is_stopping_ = false;
  bool has_streamed_ = false;
  bool was_cut_ = false;       // the last stream had no proper end
  std::uint64_t dropped_ = 0;  // of the current stream, as far as the tally knows
  Clock::time_point found_at_ = Clock::now();
  Clock::time_point opened_at_;
  Clock::time_point next_try_;
  Clock::time_point last_bytes_at_;
  Clock::time_point last_event_at_;
  bool is_resting_ = false;  // it is not read until next_try_
  Nanoseconds wait_after_break_{};
};

}  // namespace hookline
