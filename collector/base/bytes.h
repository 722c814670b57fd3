// Reads a struct or a number out of bytes that need not be aligned.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

namespace hookline {

// A record may be shorter than its struct; the rest is then zero.
template <typename Struct>
Struct record_as(std::string_view record) {
  Struct value{};
  std::memcpy(&value, record.data(), std::min(sizeof value, record.size()));
  return value;
}

}  // namespace hookline
