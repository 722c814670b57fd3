// Pieces of JSON, written straight into a buffer: a tree for each event would cost more than its
// trap. They hold no control characters, so they are safe on a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "outputs/stream/event.h"

namespace hookline {

// Perfetto refuses a file that has an escaped surrogate pair, and misreads digits that overflow its
// integers. Its dialect has such characters as they are, and such numbers as strings.
enum class JsonDialect { ascii, perfetto };

void append_json_string(std::string& json, std::string_view bytes,
                        JsonDialect dialect = JsonDialect::ascii);
void append_json_object(std::string& json, const std::vector<Field>& fields,
                        JsonDialect dialect = JsonDialect::ascii);

}  // namespace hookline
