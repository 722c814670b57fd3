// Where an agent writes its lines.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <memory>

#include "options.h"

namespace hookline::agents {

// On failure, errno says why.
inline bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(descriptor, bytes.data(), bytes.size());
    if (size < 0 && errno != EINTR) return false;
    bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  }
  return true;
}

// A line is one write, so threads and forked children do not mix theirs.
class Output {
 public:
  // Appends to the file, or without one to standard error. If it cannot, it says so and gives null.
  static std::unique_ptr<Output> open(const std::string& file) {
    const int descriptor =
        file.empty() ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)
                     : ::open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (descriptor >= 0) return std::make_unique<Output>(descriptor);
    complain({"cannot write ", file, ": ", std::strerror(errno)});
    return nullptr;
  }

  explicit Output(int descriptor) : descriptor_{descriptor} {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { close(descriptor_); }

  void write(std::string_view line) {
    const int saved_errno = errno;
    if (!write_all(descriptor_, line) && !has_failed_.exchange(true))
      std::perror(HOOKLINE_AGENT_NAME ": events are being lost");
    errno = saved_errno;
  }

 private:
  int descriptor_;
  std::atomic<bool> has_failed_{false};
};

}  // namespace hookline::agents
