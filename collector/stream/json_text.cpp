#include "stream/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hookline {

void append_json_string(std::string& json, std::string_view bytes) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(bytes, is_plain)) {
    json.append(1, '"').append(bytes).append(1, '"');
  } else {
    json += nlohmann::json(bytes).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
}

void append_json_object(std::string& json, const std::vector<Field>& fields) {
  json += '{';
  for (const Field& field : fields) {
    if (&field != fields.data()) json += ',';
    append_json_string(json, field.name);
    json += ':';
    if (field.kind == Field::Kind::text) {
      append_json_string(json, field.value);
    } else {
      json += field.kind == Field::Kind::literal ? field.value : "null";
    }
  }
  json += '}';
}

}  // namespace hookline
