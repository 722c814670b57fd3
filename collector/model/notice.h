// Something that the reader of a report must know to trust it. docs/reports.md lists the codes.
#pragma once

#include <compare>
#include <string>

namespace hookline {

struct Notice {
  int pid = 0;  // 0 when it is about no single process
  std::string code;
  std::string text;

  auto operator<=>(const Notice&) const = default;
};

}  // namespace hookline
