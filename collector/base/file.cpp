#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/statfs.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/error.h"
#include "base/text.h"

namespace hookline {

FileVersion version_of(const struct stat& status) {
  return {status.st_dev, status.st_ino, status.st_size,
          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
          status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
}

FileVersion version_of(const Fd& file) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0)
    throw Error{"cannot examine an open file: {}", reason(errno)};
  return version_of(status);
}

bool is_on_overlay(const Fd& file) {
  struct statfs status {};
  return fstatfs(file.get(), &status) == 0 && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

Fd reopen_regular(const Fd& handle) {
  struct stat status {};
  if (!handle || fstat(handle.get(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
    return {};
  }
  return Fd{open(handle.path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
}

Fd open_regular(const std::string& path) {
  return reopen_regular(Fd{open(path.c_str(), O_PATH | O_CLOEXEC)});
}

std::string why_not_opened(int error_number) {
  return error_number == ENODEV ? "not a regular file" : reason(error_number);
}

std::optional<std::string> read_start(const std::string& path, size_t limit) {
  const Fd file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)};
  if (!file) return std::nullopt;
  std::string bytes;
  std::array<char, 16384> block;
  while (bytes.size() < limit) {
    const ssize_t size =
        read(file.get(), block.data(), std::min(block.size(), limit - bytes.size()));
    if (size == 0) break;
    if (size < 0 && errno != EINTR) return std::nullopt;
    if (size > 0) bytes.append(block.data(), static_cast<size_t>(size));
  }
  return bytes;
}

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  auto bytes = read_start(path, limit + 1);
  if (!bytes || bytes->size() <= limit) return bytes;
  errno = EFBIG;
  return std::nullopt;
}

std::string read_at(const Fd& file, std::uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  const ssize_t got = pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(got > 0 ? static_cast<size_t>(got) : 0);
  return bytes;
}

std::optional<std::string> read_link(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string{target.data(), static_cast<size_t>(size)};
}

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) {
    ShortageWatch::note_failure();
    return numbers;
  }
  while (const dirent* entry = readdir(listing)) {
    if (const auto number = parse_integer<int>(entry->d_name)) numbers.push_back(*number);
  }
  closedir(listing);
  return numbers;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(descriptor, bytes.data(), bytes.size());
    if (size >= 0) {
      bytes.remove_prefix(static_cast<size_t>(size));
    } else if (errno == EAGAIN) {
      // The traced command shares these streams, and may have left them non-blocking.
      pollfd writable{descriptor, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace hookline
