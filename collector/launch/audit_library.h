// Puts the audit library, and what it is to give to the runtimes, into a command's environment.
#pragma once

#include <string>
#include <string_view>

#include "launch/environment.h"

namespace hookline {

// These throw Error if a file cannot be kept in the cache.
std::string publish_audit_library();  // returns its path
void add_audit_library(Environment& environment);

// launch/audit/runtimes.h says what each runtime does with the value.
void give_to_runtime(Environment& environment, std::string_view runtime, std::string_view event,
                     std::string_view value);

}  // namespace hookline
