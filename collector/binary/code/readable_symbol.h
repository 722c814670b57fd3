// The name of a function, from its symbol in an untrusted file.
#pragma once

#include <string>
#include <string_view>

namespace hookline {

// As the source has it, for a C++ function. The suffixes that a compiler gives to the parts and the
// copies of a function, such as .cold and .isra.0, are dropped. A symbol that would take too much
// memory or time to demangle stays mangled.
std::string readable_symbol(std::string_view symbol);

}  // namespace hookline
