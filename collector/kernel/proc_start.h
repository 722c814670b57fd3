// The start of a file in /proc/PID, read with no allocation and no lock.
#pragma once

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

#include "base/file.h"

namespace hookline {

class ProcStart {
 public:
  ProcStart(int pid, std::string_view entry) {
    std::array<char, 32> path{};
    fmt::format_to_n(path.data(), path.size() - 1, "/proc/{}/{}", pid, entry);
    const Fd file{open(path.data(), O_RDONLY | O_CLOEXEC)};
    if (file) size_ = std::max<ssize_t>(read(file.get(), bytes_.data(), bytes_.size()), 0);
  }

  // Empty if it cannot be read.
  [[nodiscard]] std::string_view text() const {
    return {bytes_.data(), static_cast<size_t>(size_)};
  }

  // The number on a line such as "TracerPid:\t7", by its name and what follows that. 0 if missing.
  [[nodiscard]] int number_after(std::string_view key) const {
    const size_t at = text().find(key);
    int number = 0;
    if (at != std::string_view::npos)
      std::from_chars(text().data() + at + key.size(), text().end(), number);
    return number;
  }

 private:
  std::array<char, 512> bytes_{};
  ssize_t size_ = 0;
};

inline bool is_stopped(int pid) {
  const ProcStart stat{pid, "stat"};
  const std::string_view after_name = stat.text().substr(stat.text().rfind(')') + 1);
  return after_name.starts_with(" T") || after_name.starts_with(" t");
}

}  // namespace hookline
