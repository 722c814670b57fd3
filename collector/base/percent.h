// The encoding of URLs, which OpenTelemetry's variables also use.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace hookline {

// Nothing if a % is not followed by two hexadecimal digits.
inline std::optional<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at];
      continue;
    }
    const auto byte = parse_integer<unsigned char>(text.substr(at + 1, 2), 16);
    if (!byte || at + 2 >= text.size()) return std::nullopt;
    decoded += static_cast<char>(*byte);
    at += 2;
  }
  return decoded;
}

}  // namespace hookline
