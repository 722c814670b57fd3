// Reads JSON into a caller's own values as it is parsed, so that no tree of it stands in memory.
// The caller describes what it expects as a tree of shapes. Members that have no shape are skipped.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace hookline {

// A shape's functions may throw it too, with words that continue "this value …".
class WrongJsonValue : public Error {
 public:
  using Error::Error;
};

class WrongJsonSyntax : public Error {
 public:
  using Error::Error;
};

class JsonCutShort : public Error {
 public:
  using Error::Error;
};

struct JsonShape {
  enum class Kind : std::uint8_t {
    anything,    // it is skipped, after `begin`
    text,        // `take_text`
    number,      // `take_number`
    boolean,     // `take_number` gets 0 or 1
    object,      // `parts` are its members
    dictionary,  // `take_text` gets each key, and the one part each value
    list,        // the one part is each item
    tuple        // `parts` are its first items
  };

  Kind kind = Kind::anything;
  std::vector<JsonShape> parts{};
  std::function<void()> begin{};
  std::function<void()> end{};
  std::function<void(const std::string&)> take_text{};
  std::function<void(long double)> take_number{};  // wide enough for any 64-bit integer

  std::string_view name{};   // of a member
  bool is_required = false;  // otherwise it may be absent or null, and is then skipped
};

// Throws one of the three errors above, or a plain Error past a limit on memory. That of a value
// says where it is: "processes[0].pid …".
void read_json(std::string_view text, const JsonShape& shape);

}  // namespace hookline
