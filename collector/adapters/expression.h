// The small expressions inside an adapter's strings. Each parser throws Error.
#pragma once

#include <string_view>
#include <vector>

#include "adapters/adapter.h"

namespace hookline {

// "arg2"
size_t parse_argument_name(std::string_view text);

// "{str(arg1, arg2)}.{str(arg3)} in generation {arg0}"
std::vector<Piece> parse_label_text(std::string_view text);

// "arg1 != 0"
Condition parse_condition(std::string_view text);

}  // namespace hookline
