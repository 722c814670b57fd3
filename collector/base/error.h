// The collector reports a failure by throwing one of these. A message says what failed, on what,
// and what to do about it.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace hookline {

class Error : public std::runtime_error {
 public:
  template <typename... Values>
  explicit Error(fmt::format_string<Values...> format, Values&&... values)
      : std::runtime_error{fmt::format(format, std::forward<Values>(values)...)} {}
};

// The command line is wrong, whatever the state of the machine.
class UsageError : public Error {
 public:
  using Error::Error;
};

// The system's text for an errno value, in lower case.
std::string reason(int error_number);

}  // namespace hookline
