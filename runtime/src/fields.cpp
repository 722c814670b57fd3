// An event's fields by name, for listeners that do not know its type.
#include <bit>
#include <cstring>

#include "registry.h"

namespace hookline::impl {
namespace {

// The first field that matches, and its word. Without one, the word is that after the last field.
template <typename Predicate>
std::pair<const hookline_field*, size_t> locate(const Channel& channel, Predicate matches) {
  size_t word = 0;
  for (const hookline_field& field : channel.fields) {
    if (matches(field)) return {&field, word};
    word += static_cast<size_t>(HOOKLINE_TYPE_WORDS(field.type));
  }
  return {nullptr, word};
}

auto named(const char* name) {
  return [name](const hookline_field& field) { return std::strcmp(field.name, name) == 0; };
}

const char* text_at(uint64_t word) { return word != 0 ? reinterpret_cast<const char*>(word) : ""; }

// As the field's own type would hold it.
uint64_t narrow(int64_t value, int type) {
  switch (type) {
    case HOOKLINE_TYPE_BOOL: return value != 0 ? 1 : 0;
    case HOOKLINE_TYPE_U8: return static_cast<uint8_t>(value);
    case HOOKLINE_TYPE_U16: return static_cast<uint16_t>(value);
    case HOOKLINE_TYPE_U32: return static_cast<uint32_t>(value);
    case HOOKLINE_TYPE_I8: return static_cast<uint64_t>(static_cast<int8_t>(value));
    case HOOKLINE_TYPE_I16: return static_cast<uint64_t>(static_cast<int16_t>(value));
    case HOOKLINE_TYPE_I32: return static_cast<uint64_t>(static_cast<int32_t>(value));
    default: return static_cast<uint64_t>(value);
  }
}

}  // namespace

const char* first_symbol(const Channel& channel, const uint64_t* words) {
  const auto [field, word] =
      locate(channel, [](const hookline_field& each) { return each.type == HOOKLINE_TYPE_SYMBOL; });
  return field != nullptr ? text_at(words[word]) : "";
}

const char* path(const hookline_hook* hook) { return hook != nullptr ? hook->path.c_str() : ""; }

const hookline_field* field_at(const hookline_hook* hook, size_t index) {
  return hook != nullptr && index < hook->fields.size() ? &hook->fields[index] : nullptr;
}

hookline_error get_field(const hookline_event* event, const char* name, hookline_value* value) {
  if (event == nullptr || name == nullptr || value == nullptr)
    return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  const auto [field, at] = locate(*event->hook, named(name));
  if (field == nullptr) {
    if (!event->hook->owner->has_span_ids || std::strcmp(name, HOOKLINE_SPAN_ID_FIELD_) != 0)
      return HOOKLINE_ERROR_INVALID_EVENT;
    *value = {HOOKLINE_TYPE_U64, static_cast<int64_t>(event->words[at]), 0, nullptr, "", 0};
    return HOOKLINE_OK;
  }
  const uint64_t word = event->words[at];
  *value = {field->type, 0, 0, nullptr, "", 0};
  switch (field->type) {
    case HOOKLINE_TYPE_FLOAT:
      value->real = std::bit_cast<float>(static_cast<uint32_t>(word));
      break;
    case HOOKLINE_TYPE_DOUBLE: value->real = std::bit_cast<double>(word); break;
    case HOOKLINE_TYPE_POINTER: value->pointer = reinterpret_cast<const void*>(word); break;
    case HOOKLINE_TYPE_STRING:
    case HOOKLINE_TYPE_C_STRING:
    case HOOKLINE_TYPE_SYMBOL:
      value->text = text_at(word);
      value->size = field->type == HOOKLINE_TYPE_STRING && word != 0
                        ? static_cast<size_t>(event->words[at + 1])
                        : std::strlen(value->text);
      break;
    default: value->integer = static_cast<int64_t>(word);
  }
  return HOOKLINE_OK;
}

hookline_error set_field(const hookline_event* event, const char* name,
                         const hookline_value* value) {
  if (event == nullptr || name == nullptr || value == nullptr)
    return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  const auto [field, at] = locate(*event->hook, named(name));
  if (field == nullptr) return HOOKLINE_ERROR_INVALID_EVENT;
  if ((field->flags & HOOKLINE_FIELD_RESULT) == 0) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  uint64_t& word = event->words[at];
  switch (field->type) {
    case HOOKLINE_TYPE_FLOAT:
      word = std::bit_cast<uint32_t>(static_cast<float>(value->real));
      break;
    case HOOKLINE_TYPE_DOUBLE: word = std::bit_cast<uint64_t>(value->real); break;
    case HOOKLINE_TYPE_POINTER: word = reinterpret_cast<uintptr_t>(value->pointer); break;
    case HOOKLINE_TYPE_STRING: event->words[at + 1] = value->size; [[fallthrough]];
    case HOOKLINE_TYPE_C_STRING:
    case HOOKLINE_TYPE_SYMBOL: word = reinterpret_cast<uintptr_t>(value->text); break;
    default: word = narrow(value->integer, field->type);
  }
  return HOOKLINE_OK;
}

}  // namespace hookline::impl
