#include "cli/progress.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "base/terminal.h"

namespace hookline {
namespace {

using std::chrono::seconds;

std::string clock_face(seconds time) {
  const long count = time.count();
  if (count < 3600) return fmt::format("{}:{:02}", count / 60, count % 60);
  return fmt::format("{}:{:02}:{:02}", count / 3600, count / 60 % 60, count % 60);
}

// What goes into a pipe may come out on the terminal too.
bool may_reach_terminal(const std::string& path) {
  struct stat status {};
  const int result = path == "-" ? fstat(STDOUT_FILENO, &status) : stat(path.c_str(), &status);
  return result == 0 && !S_ISREG(status.st_mode);
}

bool streams_to_terminal(const StreamOptions& stream) {
  return ((stream.follow || stream.follow_path) &&
          may_reach_terminal(stream.follow_path.value_or("-"))) ||
         (stream.trace_path && may_reach_terminal(*stream.trace_path));
}

}  // namespace

std::string progress_text(Nanoseconds gone, Nanoseconds whole, size_t processes, size_t width) {
  constexpr size_t bar_width = 20;
  gone = std::min(gone, whole);
  std::string text = fmt::format(
      "{} gone, {} left, {} process{}", clock_face(std::chrono::floor<seconds>(gone)),
      clock_face(std::chrono::ceil<seconds>(whole - gone)), processes, processes == 1 ? "" : "es");
  const auto filled = static_cast<size_t>(bar_width * seconds_of(gone) / seconds_of(whole));
  const std::string bar = fmt::format("[{:-<{}}] ", std::string(filled, '#'), bar_width);
  return bar.size() + text.size() <= width ? bar + text : text.substr(0, width);
}

ProgressLine::ProgressLine(Nanoseconds duration, const StreamOptions& stream)
    : duration_{duration} {
  // O_NONBLOCK on standard error itself would reach the shell too. tcgetpgrp answers only for the
  // controlling terminal, so /dev/tty is the same one.
  if (duration > Nanoseconds::zero() && is_capable_terminal(STDERR_FILENO) &&
      tcgetpgrp(STDERR_FILENO) >= 0 && !streams_to_terminal(stream))
    terminal_ = Fd{open("/dev/tty", O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
}

Clock::time_point ProgressLine::update(size_t processes) {
  if (!terminal_) return Clock::time_point::max();
  if (const Clock::time_point now = Clock::now(); now >= due_) {
    draw(progress_text(now - start_, duration_, processes, width()));
    due_ = start_ + std::chrono::floor<seconds>(now - start_) + seconds{1};
  }
  return due_;
}

void ProgressLine::clear() {
  if (drawn_width_ != 0) draw("");
  terminal_.reset();
  drawn_width_ = 0;
}

// The last column is left free, because some terminals wrap as soon as it is written.
size_t ProgressLine::width() const {
  constexpr size_t usual_columns = 80;
  winsize size{};
  ioctl(terminal_.get(), TIOCGWINSZ, &size);
  return (size.ws_col == 0 ? usual_columns : size.ws_col) - 1;
}

// Spaces erase, since a full terminal could cut an escape code in two. The cursor rests at the
// line's start, so that the echo of Ctrl-C falls within what is erased.
void ProgressLine::draw(std::string text) {
  if (tcgetpgrp(terminal_.get()) != getpgrp()) {
    drawn_width_ = 0;  // the line belongs to another job now
    return;
  }
  text.resize(std::min(std::max(text.size(), drawn_width_), width()), ' ');
  const std::string line = '\r' + text + '\r';
  if (write(terminal_.get(), line.data(), line.size()) > 0) drawn_width_ = text.size();
}

}  // namespace hookline
