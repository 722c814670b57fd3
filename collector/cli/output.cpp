#include <cerrno>

#include "base/error.h"
#include "base/file.h"
#include "base/paint.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/commands.h"

namespace hookline {

void say(const std::string& message) {
  write_all(STDERR_FILENO, "hookline: " + printable(message) + '\n');
}

void complain(const std::string& message) {
  write_all(STDERR_FILENO, paint("hookline:", Paint::red, wants_colour(STDERR_FILENO)) + ' ' +
                               printable(message) + '\n');
}

void print(const std::string& text) {
  if (!write_all(STDOUT_FILENO, text))
    throw Error{"cannot write to standard output: {}", reason(errno)};
}

}  // namespace hookline
