// Pieces of JSON, written straight into a buffer: a tree for each event would cost more than its
// trap. They are ASCII, so they are safe on a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stream/event.h"

namespace hookline {

void append_json_string(std::string& json, std::string_view bytes);
void append_json_object(std::string& json, const std::vector<Field>& fields);

}  // namespace hookline
