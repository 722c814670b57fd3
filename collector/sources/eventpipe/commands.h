// The two commands that hookline gives .NET's diagnostics server, and their answer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hookline {

// Which events a stream is to have.
struct Subscription {
  std::string_view provider;
  std::uint64_t keywords = 0;
  std::uint32_t level = 0;
  bool can_omit_stacks = false;  // an older runtime refuses that request
};

std::string start_command(const Subscription& subscription);
std::string stop_command(std::uint64_t stream);

// Takes the answer to start_command from the front of the bytes, and returns the stream's number.
// Nothing if it has not all come. Throws Error.
std::optional<std::uint64_t> take_answer(std::string& bytes);

}  // namespace hookline
