// --follow: a line of text or of JSON for each event.
#pragma once

#include <cstdint>
#include <ctime>
#include <map>
#include <string>

#include "outputs/stream/event.h"

namespace hookline {

enum class FollowFormat { text, json };

class LineWriter {
 public:
  LineWriter(FollowFormat format, std::uint64_t started_unix_ns);

  void add(const Origin& origin, const StreamEvent& event);
  void add(const Origin& origin, const Lapse& lapse);

  // Whole lines, for the caller to write and clear.
  std::string& pending() { return text_; }

 private:
  void begin_line(const Origin& origin, std::uint64_t at_ns);
  void append_time(std::uint64_t at_ns);
  void add_text(const StreamEvent& event);
  void add_json(const StreamEvent& event);

  bool is_json_;
  std::uint64_t started_unix_ns_;
  std::string text_;
  std::time_t second_ = -1;
  std::string second_text_;
  std::map<int, std::string> commands_;  // as last printed
};

}  // namespace hookline
