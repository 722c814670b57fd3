// Reads adapters from TOML. docs/reference/adapter-format.md describes the format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "adapters/adapter.h"

namespace hookline {

// Throws an Error that names the file, the line and the key.
Adapter parse_adapter(std::string_view text, const std::string& file_name);

// The user's adapters. Throws Error.
std::vector<Adapter> read_adapters(const std::vector<std::string>& paths);

}  // namespace hookline
