// One lane, mapped. Its process can write anything into it, so it is only ever read as a copy.
#pragma once

#include <hookline/lane_layout.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace hookline {

using LaneWords = std::vector<std::uint64_t>;

class LaneFile {
 public:
  // Throws an Error that says what is wrong with it. The descriptor may be closed afterwards.
  explicit LaneFile(const Fd& file);

  // Its process has not finished making it.
  static bool is_blank(const Fd& file);

  // The version of a lane that another release of the runtime library has made, unless some other
  // collector has opened it. Its events trap, so it does no harm.
  static std::optional<std::uint32_t> other_version_at_rest(const Fd& file);

  // The header and the chunks that are in use, so that an offset counts through them. Throws Error.
  [[nodiscard]] LaneWords copy() const;

  // The extremes of gauges start afresh.
  void begin_gauge_round();

  // Has the process put calls of that length into the ring, or none for 0. Another reader may
  // want shorter ones.
  void stream_calls_from(std::uint64_t shortest_ns, bool is_only_reader);
  [[nodiscard]] std::uint64_t calls_streamed() const;
  // Nothing if that call is not yet in the ring, or no longer.
  [[nodiscard]] std::optional<hookline_lane_slow_call> slow_call(std::uint64_t number) const;
  // One byte longer than the limit if it went on. Nothing unless a row with a text lies there.
  [[nodiscard]] std::optional<std::string> first_label_at(std::uint32_t offset) const;

  [[nodiscard]] std::shared_ptr<hookline_lane_header> header() const { return header_; }

  [[nodiscard]] const std::string& runtime() const { return runtime_; }
  [[nodiscard]] bool is_unread() const;
  [[nodiscard]] std::uint64_t forks_unanswered() const;

  // Tells the process that it may count here.
  void open(const hookline_lane_clock& clock, hookline_lane_threads threads);

  // Tells each thread that is waiting whether it may make system calls.
  void answer_questions(const std::function<bool(std::uint64_t topic, int thread)>& is_safe);

 private:
  std::shared_ptr<hookline_lane_header> header_;  // the only page that is writable
  std::shared_ptr<std::uint64_t> words_;
  std::string runtime_;
  size_t size_ = 0;
};

}  // namespace hookline
