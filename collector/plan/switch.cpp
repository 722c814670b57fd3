#include "plan/switch.h"

#include <fmt/core.h>

#include "plan/names.h"

namespace hookline {

std::string Switch::value_for(std::string_view file_path) const {
  constexpr std::string_view placeholder = "{file}";
  const size_t at = value.find(placeholder);
  return at == std::string::npos ? value
                                 : std::string{value}.replace(at, placeholder.size(), file_path);
}

Switch read_switch(const TomlTable& table) {
  table.allow_only(
      {"variable", "value", "append", "file_name", "file_text", "same_as", "by_hand", "cost"});
  Switch result{name_at(table, "variable"), table.required_text("value"), table.flag("append")};
  if (result.value.find("{file}") != std::string::npos || table.has("file_name") ||
      table.has("file_text")) {
    result.file_name = name_at(table, "file_name", ".-");
    result.file_text = table.required_text("file_text");
  }
  result.same_as = table.text("same_as");
  result.by_hand = table.has("by_hand")
                       ? table.required_text("by_hand")
                       : fmt::format("start it with {}={}", result.variable, result.value);
  result.cost = table.text("cost");
  return result;
}

}  // namespace hookline
