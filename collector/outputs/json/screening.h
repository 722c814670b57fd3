// What can be said against a file before it is parsed: that it is something else, or past a limit.
// It sees the file piece by piece and keeps none, so a refusal costs little time and memory.
#pragma once

#include <cstddef>
#include <string_view>

#include "outputs/json/list_screening.h"

namespace hookline {

class ReportScreening {
 public:
  static constexpr size_t max_bytes = 256 << 20;
  static constexpr size_t max_nesting = 64;
  static constexpr size_t max_text_bytes = 64 << 10;
  static constexpr size_t max_objects = 2'000'000;
  static constexpr size_t max_values = 30'000'000;

  // These throw Error, with words that follow the file's name. The first piece tells the kind of
  // file, so it should be all of the file or some kilobytes.
  void take(std::string_view piece);
  static void check_size(size_t bytes);

 private:
  // These go up to and over the next quote, and return how far that is.
  size_t take_text(std::string_view piece);
  size_t take_structure(std::string_view piece);

  size_t bytes_ = 0;
  size_t nesting_ = 0;
  size_t objects_ = 0;
  size_t values_ = 0;
  size_t text_bytes_ = 0;
  bool is_in_text_ = false;
  bool is_escaped_ = false;
  ListScreening lists_;
};

}  // namespace hookline
