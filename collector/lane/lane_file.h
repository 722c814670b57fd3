// One lane, mapped. Its process can write anything into it, so it is only ever read as a copy.
#pragma once

#include <hookline/lane_layout.h>

#include <functional>
#include <memory>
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

  // The chunks that are in use. Throws Error.
  [[nodiscard]] LaneWords copy() const;

  [[nodiscard]] const std::string& runtime() const { return runtime_; }
  [[nodiscard]] bool is_unread() const;
  [[nodiscard]] bool has_records() const;
  [[nodiscard]] std::uint64_t forks_unanswered() const;

  // Tells the process that it may count here, or that it must stop.
  void open(const lane::ClockSetting& clock);
  void close();

  // If a thread waits to fork, tells it whether its child may make a lane.
  void answer_fork(const std::function<bool()>& is_safe);

 private:
  std::shared_ptr<lane::Header> header_;  // the only page that is writable
  std::shared_ptr<std::uint64_t> words_;
  std::string runtime_;
  std::uint64_t forks_answered_ = 0;
};

}  // namespace hookline
