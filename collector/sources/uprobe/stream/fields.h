// Reads the fields of a record, as hl_record describes them.
#pragma once

#include <string_view>
#include <vector>

#include "adapters/adapter.h"
#include "outputs/stream/event.h"

namespace hookline {

// The names point into the rules. `fields` keeps its memory from one event to the next.
void decode_fields(std::string_view bytes, const std::vector<LabelRule>& rules,
                   std::vector<Field>& fields);

}  // namespace hookline
