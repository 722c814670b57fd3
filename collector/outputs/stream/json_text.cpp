#include "outputs/stream/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace hookline {
namespace {

void append_escaped(std::string& json, std::string_view bytes) {
  const std::string quoted =
      nlohmann::json(bytes).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  json.append(quoted, 1, quoted.size() - 2);
}

void append_without_surrogates(std::string& json, std::string_view utf8) {
  constexpr size_t longest_character = 4;
  const auto starts_longest = [](char byte) { return static_cast<unsigned char>(byte) >= 0xf0; };
  while (!utf8.empty()) {
    const auto at = static_cast<size_t>(std::ranges::find_if(utf8, starts_longest) - utf8.begin());
    append_escaped(json, utf8.substr(0, at));
    json += utf8.substr(at, longest_character);
    utf8.remove_prefix(std::min(at + longest_character, utf8.size()));
  }
}

bool overflows_in_perfetto(std::string_view literal) {
  constexpr size_t most_digits = 19;
  if (literal.size() < most_digits || literal.find('e') != std::string_view::npos) return false;
  const size_t point = literal.find('.');
  return point == std::string_view::npos ? !parse_integer<std::int64_t>(literal)
                                         : literal.size() - point - 1 > most_digits;
}

}  // namespace

void append_json_string(std::string& json, std::string_view bytes, JsonDialect dialect) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  json += '"';
  if (std::ranges::all_of(bytes, is_plain)) {
    json += bytes;
  } else if (dialect == JsonDialect::perfetto) {
    append_without_surrogates(json, valid_utf8(bytes));
  } else {
    append_escaped(json, bytes);
  }
  json += '"';
}

void append_json_object(std::string& json, const std::vector<Field>& fields, JsonDialect dialect) {
  json += '{';
  for (const Field& field : fields) {
    if (&field != fields.data()) json += ',';
    append_json_string(json, field.name, dialect);
    json += ':';
    if (field.kind == Field::Kind::unreadable) {
      json += "null";
    } else if (field.kind == Field::Kind::text ||
               (dialect == JsonDialect::perfetto && overflows_in_perfetto(field.value))) {
      append_json_string(json, field.value, dialect);
    } else {
      json += field.value;
    }
  }
  json += '}';
}

}  // namespace hookline
