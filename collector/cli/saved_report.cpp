#include "cli/saved_report.h"

#include <fcntl.h>

#include <cerrno>

#include "base/error.h"
#include "base/file.h"
#include "outputs/json/reader.h"

namespace hookline {
namespace {

constexpr size_t max_report_bytes = 256 << 20;

void check_size(size_t bytes) {
  if (bytes <= max_report_bytes) return;
  throw Error{
      "it holds more than {} MiB, the limit for a report; record less, with --events, --filter or "
      "--max-rows",
      max_report_bytes >> 20U};
}

std::string read_to_end(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) throw Error{"{}", reason(errno)};
  if (S_ISDIR(status.st_mode)) throw Error{"it is a folder; give the file that --json wrote"};
  if (isatty(descriptor) != 0) throw Error{"it is a terminal; name a file, or pipe a report in"};
  const auto size = static_cast<size_t>(status.st_size);  // 0 for a pipe
  check_size(size);
  std::string text;
  text.reserve(size);
  std::string piece(64 << 10, '\0');
  for (;;) {
    const ssize_t got = read(descriptor, piece.data(), piece.size());
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw Error{"{}", reason(errno)};
    if (got == 0) return text;
    check_size(text.size() + static_cast<size_t>(got));
    text.append(piece, 0, static_cast<size_t>(got));
  }
}

}  // namespace

SavedReport load_report(const std::string& path) {
  const bool is_input = path == "-";
  const std::string name = is_input ? "standard input" : path;
  try {
    const Fd file{is_input ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)};
    if (!is_input && !file) throw Error{"{}", reason(errno)};
    return {name, parse_report(read_to_end(is_input ? STDIN_FILENO : file.get()))};
  } catch (const Error& error) {
    throw Error{"cannot read {}: {}", name, error.what()};
  }
}

}  // namespace hookline
