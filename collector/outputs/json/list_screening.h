// The limits on a saved report's lists, checked from its punctuation alone. The reader would meet
// them only after it has parsed and kept all that comes before. It still checks them, for a file
// that hides its keys behind escapes.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

namespace hookline {

inline constexpr size_t max_fields_of_row = 64;      // of its labels, and of its sums
inline constexpr size_t max_saved_path_depth = 512;  // folded stacks and pprof spell each path out

// It is told what a file holds, in order. `open`, `close` and `comma` throw Error.
class ListScreening {
 public:
  void open();
  void close();
  void comma();
  void begin_text() { text_.clear(); }
  void take_text(std::string_view part);

  // Any other byte outside a text.
  void take_literal(char byte) {
    if (is_in_caller_) take_digit(byte);
  }

 private:
  struct Level {
    std::uint8_t place = 0;  // in the table of places
    size_t commas = 0;
  };

  void take_digit(char byte);
  void end_path();
  [[noreturn]] void refuse(std::string_view fault) const;

  std::array<Level, 7> levels_{};  // the first is the file, around the report
  size_t depth_ = 0;
  size_t foreign_depth_ = 0;  // inside a value that has no limits
  std::string text_;          // the start of the latest
  bool is_in_caller_ = false;
  std::uint64_t caller_ = 0;
  std::deque<std::uint16_t> path_depths_;
};

}  // namespace hookline
