// Reads a JSON report back. Nothing in it is trusted: what this returns is safe for every output.
#pragma once

#include <string_view>

#include "model/snapshot.h"

namespace hookline {

// Throws Error, with words that follow the file's name: "it is cut short …".
Snapshot parse_report(std::string_view text);

}  // namespace hookline
