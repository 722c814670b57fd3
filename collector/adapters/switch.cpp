#include "adapters/switch.h"

#include <fmt/core.h>

#include "adapters/names.h"

namespace hookline {

std::string Switch::value_for(std::string_view file_path) const {
  constexpr std::string_view placeholder = "{file}";
  const size_t at = value.find(placeholder);
  return at == std::string::npos ? value
                                 : std::string{value}.replace(at, placeholder.size(), file_path);
}

Switch read_switch(const TomlTable& table) {
  table.allow_only({"variable", "value", "append", "file_name", "file_text", "same_as", "by_hand",
                    "cost", "inside", "flag_symbol", "gap_after", "gap_symbol", "gap"});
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
  result.inside = table.text("inside");
  if (result.inside == "hotspot" || result.inside == "ruby") {
    if (result.file_text.empty()) table.fail("inside", "needs 'file_name' and 'file_text'");
  } else if (table.has("inside") && result.inside != "php") {
    table.fail("inside", "must be one of hotspot, ruby and php");
  }
  result.flag_symbol = table.text("flag_symbol");
  if (table.has("gap_after") || table.has("gap_symbol") || table.has("gap")) {
    result.gap_after = table.required_text("gap_after");
    result.gap_symbol = table.text("gap_symbol");
    result.gap = table.required_text("gap");
  }
  return result;
}

}  // namespace hookline
