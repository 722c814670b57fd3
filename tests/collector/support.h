#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"

// The message of the Error that `action` throws.
template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const hookline::Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

template <typename Record>
std::string bytes_of(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}
