#include "base/terminal.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace hookline {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool is_capable_terminal(int descriptor) {
  return isatty(descriptor) != 0 && !variable("TERM").empty() && variable("TERM") != "dumb";
}

bool wants_colour(int descriptor) {
  return is_capable_terminal(descriptor) && variable("NO_COLOR").empty();
}

}  // namespace hookline
