#include "cli/saved_report.h"

#include <fcntl.h>

#include <cerrno>

#include "base/error.h"
#include "base/file.h"
#include "base/sink.h"
#include "outputs/json/reader.h"
#include "outputs/json/screening.h"

namespace hookline {
namespace {

// A pipe can be read only once, so it is kept before it is known to be within the limits.
constexpr size_t max_piped_bytes = 64 << 20;

// Every piece but the last is full.
void read_in_pieces(int descriptor, const Sink& take) {
  std::string piece(64 << 10, '\0');
  for (size_t size = 0;;) {
    const ssize_t got = read(descriptor, piece.data() + size, piece.size() - size);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw Error{"{}", reason(errno)};
    size += static_cast<size_t>(got);
    if (got == 0 || size == piece.size()) take({piece.data(), std::exchange(size, 0)});
    if (got == 0) return;
  }
}

std::string read_screened(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) throw Error{"{}", reason(errno)};
  if (S_ISDIR(status.st_mode)) throw Error{"it is a folder; give the file that --json wrote"};
  if (isatty(descriptor) != 0) throw Error{"it is a terminal; name a file, or pipe a report in"};
  const bool is_file = S_ISREG(status.st_mode);
  const auto size = static_cast<size_t>(status.st_size);
  if (is_file) {
    const off_t start = lseek(descriptor, 0, SEEK_CUR);
    ReportScreening screening;
    read_in_pieces(descriptor, [&](std::string_view piece) {
      screening.take(piece);
      ReportScreening::check_size(size);
    });
    lseek(descriptor, start, SEEK_SET);
  }
  std::string text;
  text.reserve(is_file ? size : max_piped_bytes);
  ReportScreening screening;
  read_in_pieces(descriptor, [&](std::string_view piece) {
    if (is_file) {
      ReportScreening::check_size(text.size() + piece.size());  // it may have grown
    } else {
      screening.take(piece);
      if (text.size() + piece.size() > max_piped_bytes) {
        throw Error{"it holds more than {} MiB, the limit for a pipe; save it, and name the file",
                    max_piped_bytes >> 20U};
      }
    }
    text += piece;
  });
  return text;
}

}  // namespace

SavedReport load_report(const std::string& path) {
  const bool is_input = path == "-";
  const std::string name = is_input ? "standard input" : path;
  try {
    const Fd file{is_input ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)};
    if (!is_input && !file) throw Error{"{}", reason(errno)};
    return {name, parse_report(read_screened(is_input ? STDIN_FILENO : file.get()))};
  } catch (const Error& error) {
    throw Error{"cannot read {}: {}", name, error.what()};
  }
}

}  // namespace hookline
