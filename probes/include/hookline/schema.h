/* Decodes the schema bytes that <hookline/layout.h> defines. C++17. */
#ifndef HOOKLINE_SCHEMA_H
#define HOOKLINE_SCHEMA_H

#include <hookline/layout.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

struct FieldSchema {
  std::string name;
  int type = HOOKLINE_TYPE_UNSUPPORTED;
  int flags = 0;

  [[nodiscard]] bool has(hookline_field_flag flag) const { return (flags & flag) != 0; }
  [[nodiscard]] hookline_part part() const {
    return has(HOOKLINE_FIELD_AT_END) ? HOOKLINE_PART_END : HOOKLINE_PART_MAIN;
  }
};

struct HookSchema {
  std::string provider;
  std::string name;
  int flags = 0;
  std::vector<FieldSchema> fields;

  [[nodiscard]] bool has(hookline_hook_flag flag) const { return (flags & flag) != 0; }
};

/* Whether the collector keeps a row for each value of a field. */
constexpr bool is_label(int type, int flags) {
  const bool is_text = type == HOOKLINE_TYPE_C_STRING || type == HOOKLINE_TYPE_SYMBOL ||
                       type == HOOKLINE_TYPE_STRING;
  return (flags & HOOKLINE_FIELD_LABEL) != 0 || (is_text && (flags & HOOKLINE_FIELD_NO_LABEL) == 0);
}

/* Empty for a type that this version does not know. */
constexpr std::string_view type_name(int type) {
  switch (type) {
    case HOOKLINE_TYPE_BOOL: return "bool";
    case HOOKLINE_TYPE_U8: return "u8";
    case HOOKLINE_TYPE_U16: return "u16";
    case HOOKLINE_TYPE_U32: return "u32";
    case HOOKLINE_TYPE_U64: return "u64";
    case HOOKLINE_TYPE_I8: return "i8";
    case HOOKLINE_TYPE_I16: return "i16";
    case HOOKLINE_TYPE_I32: return "i32";
    case HOOKLINE_TYPE_I64: return "i64";
    case HOOKLINE_TYPE_FLOAT: return "float";
    case HOOKLINE_TYPE_DOUBLE: return "double";
    case HOOKLINE_TYPE_POINTER: return "pointer";
    case HOOKLINE_TYPE_C_STRING: return "c_string";
    case HOOKLINE_TYPE_SYMBOL: return "symbol";
    case HOOKLINE_TYPE_STRING: return "string";
    case HOOKLINE_TYPE_AMOUNT: return "amount";
    case HOOKLINE_TYPE_LEVEL: return "level";
    default: return {};
  }
}

/* Safe on any bytes. Returns nothing unless they start with a whole, valid schema. */
inline std::optional<HookSchema> decode_schema(std::string_view bytes) {
  bool valid = true;
  const auto next_byte = [&]() -> int {
    valid = valid && !bytes.empty();
    if (!valid) return 0;
    const auto value = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    return value;
  };
  const auto next_name = [&]() -> std::string {
    const size_t end = bytes.find('\0');
    valid = valid && end != 0 && end != std::string_view::npos;
    if (!valid) return {};
    std::string name{bytes.substr(0, end)};
    bytes.remove_prefix(end + 1);
    return name;
  };

  HookSchema hook;
  hook.flags = next_byte();
  const int field_count = next_byte();
  hook.provider = next_name();
  hook.name = next_name();
  int words[2] = {0, 0};
  for (int index = 0; valid && index < field_count; ++index) {
    FieldSchema& field = hook.fields.emplace_back();
    field.type = next_byte();
    field.flags = next_byte();
    field.name = next_name();
    words[field.part()] += HOOKLINE_TYPE_WORDS(field.type);
    valid =
        valid && !type_name(field.type).empty() && words[field.part()] <= HOOKLINE_MAX_ARGUMENTS;
  }
  if (!valid || (words[HOOKLINE_PART_END] != 0 && !hook.has(HOOKLINE_HOOK_SPAN)))
    return std::nullopt;
  return hook;
}

}  // namespace hookline

#endif
