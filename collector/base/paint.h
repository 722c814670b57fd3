// The few colours of messages. base/terminal.h says whether a stream wants them.
#pragma once

#include <string>

namespace hookline {

enum class Paint { bold = 1, red = 31, green = 32, yellow = 33 };

inline std::string paint(const std::string& text, Paint paint, bool colours) {
  return colours ? "\x1b[" + std::to_string(static_cast<int>(paint)) + 'm' + text + "\x1b[0m"
                 : text;
}

}  // namespace hookline
