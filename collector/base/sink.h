// Where an output goes piece by piece, because the whole might not fit in memory.
#pragma once

#include <functional>
#include <string_view>

namespace hookline {

using Sink = std::function<void(std::string_view)>;

}  // namespace hookline
