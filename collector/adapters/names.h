// The names that an adapter may give to things.
#pragma once

#include <string>
#include <string_view>

#include "adapters/toml_table.h"

namespace hookline {

bool is_name(std::string_view text, std::string_view also_allowed = "");

// Throws Error unless the key has a name for its value.
std::string name_at(const TomlTable& table, std::string_view key,
                    std::string_view also_allowed = "");

}  // namespace hookline
