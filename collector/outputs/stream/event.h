// What the stream carries. Times are nanoseconds since the report's start.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

// One runtime in one process.
struct Origin {
  int pid = 0;
  std::string command{};
  std::string runtime{};
  std::set<std::string> own_events{};  // of the runtime's probes, which outrank those of a bridge

  bool operator==(const Origin&) const = default;
};

struct Field {
  enum class Kind { text, literal, unreadable };  // a literal is a finite number or a boolean

  std::string_view name;
  Kind kind = Kind::text;
  std::string value{};  // valid UTF-8

  bool operator==(const Field&) const = default;
};

struct StreamEvent {
  std::string_view name;
  int thread = 0;
  std::string_view thread_name{};
  std::uint64_t at_ns = 0;
  std::optional<std::uint64_t> duration_ns{};  // of a span
  std::vector<Field> fields{};
  std::span<const std::string> stack{};  // the innermost frame first
  bool is_async = false;                 // it may have begun on another thread

  // Null unless it is a call.
  [[nodiscard]] const std::string* method() const;
};

// A time from which the stream lacks events: they found the ring full, or the governor had taken
// their probes away.
struct Lapse {
  std::uint64_t from_ns = 0;
  std::uint64_t until_ns = 0;
  std::uint64_t lost = 0;
  std::string suspended_event{};

  [[nodiscard]] std::string cause() const;
};

}  // namespace hookline
