// The line that shows on a terminal how far a timed attach has come.
#pragma once

#include <string>

#include "base/file.h"
#include "base/time.h"
#include "cli/commands.h"

namespace hookline {

// At most `width` characters: the bar goes first, and then the end of the text.
std::string progress_text(Nanoseconds gone, Nanoseconds whole, size_t processes, size_t width);

// It draws only on a capable standard error, for a job in the foreground, and never waits for it.
class ProgressLine {
 public:
  // It stays off for a duration of zero, and where a stream of events may reach the terminal.
  ProgressLine(Nanoseconds duration, const StreamOptions& stream);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  // Draws if it is time to, and returns when it will be time again.
  Clock::time_point update(size_t processes);

  void clear();

 private:
  [[nodiscard]] size_t width() const;
  void draw(std::string text);

  Fd terminal_;
  Nanoseconds duration_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point due_ = start_;
  size_t drawn_width_ = 0;
};

}  // namespace hookline
