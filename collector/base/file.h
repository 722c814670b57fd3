// File descriptors, and whole-file reads and writes.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hookline {

// What cannot be opened in /proc is mostly taken to be gone. This tells whether the cause, at any
// time since it was made and on this thread, was a lack of descriptors instead.
class ShortageWatch {
 public:
  [[nodiscard]] bool saw_shortage() const { return shortages != before_; }

  // After a call that gave no descriptor.
  static void note_failure() { shortages += errno == EMFILE || errno == ENFILE ? 1 : 0; }

  static constexpr const char* problem =
      "hookline ran out of descriptors (raise the hard limit of open files)";

 private:
  static inline thread_local std::uint64_t shortages = 0;
  std::uint64_t before_ = shortages;
};

class Fd {
 public:
  Fd() = default;
  explicit Fd(long descriptor) : descriptor_{static_cast<int>(descriptor)} {
    if (descriptor < 0) ShortageWatch::note_failure();
  }
  Fd(Fd&& other) noexcept : descriptor_{std::exchange(other.descriptor_, -1)} {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  void reset() {
    if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  }
  [[nodiscard]] int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

  // A path to exactly this file, for calls that take no descriptor.
  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_ = -1;
};

// Tells one content of a file from another, even after its inode number is reused.
struct FileVersion {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // a build or a copy can give any file the same modified_ns

  auto operator<=>(const FileVersion&) const = default;
};

FileVersion version_of(const struct stat& status);
FileVersion version_of(const Fd& file);

bool is_on_overlay(const Fd& file);

// Turns an O_PATH handle into a readable one, unless that would open a FIFO or a device.
// On failure these three leave the cause in errno.
Fd reopen_regular(const Fd& handle);
Fd open_regular(const std::string& path);

// Fails with EFBIG past the limit.
std::optional<std::string> read_file(const std::string& path, size_t limit);

// The same, but keeps what fits.
std::optional<std::string> read_start(const std::string& path, size_t limit);

// As many of those bytes as can be read.
std::string read_at(const Fd& file, std::uint64_t offset, size_t size);

std::optional<std::string> read_link(const std::string& path);

// The entries of a folder whose names are numbers, as in /proc.
std::vector<int> numbered_entries(const std::string& folder);

bool write_all(int descriptor, std::string_view bytes);

// The cause of a failed open_regular, in words.
std::string why_not_opened(int error_number);

}  // namespace hookline
