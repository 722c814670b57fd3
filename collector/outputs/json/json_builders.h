// Short ways to write the shapes of json_shape.h. A shape keeps a reference to its target.
#pragma once

#include <optional>
#include <utility>

#include "outputs/json/json_shape.h"

namespace hookline {

using Shapes = std::vector<JsonShape>;
using Step = std::function<void()>;

inline JsonShape needed(std::string_view name, JsonShape shape) {
  shape.name = name;
  shape.is_required = true;
  return shape;
}

inline JsonShape needed(JsonShape shape) { return needed("", std::move(shape)); }

inline JsonShape maybe(std::string_view name, JsonShape shape) {
  shape.name = name;
  return shape;
}

inline JsonShape object_of(Shapes members, Step end = {}) {
  return {.kind = JsonShape::Kind::object, .parts = std::move(members), .end = std::move(end)};
}

inline JsonShape tuple_of(Shapes items, Step end) {
  return {.kind = JsonShape::Kind::tuple, .parts = std::move(items), .end = std::move(end)};
}

inline JsonShape list_of(JsonShape item) {
  return {.kind = JsonShape::Kind::list, .parts = {needed(std::move(item))}};
}

inline JsonShape text_to(std::function<void(const std::string&)> take) {
  return {.kind = JsonShape::Kind::text, .take_text = std::move(take)};
}

template <typename Target>
JsonShape text_into(Target& target) {
  return text_to([&target](const std::string& text) { target = text; });
}

inline JsonShape number_to(std::function<void(long double)> take) {
  return {.kind = JsonShape::Kind::number, .take_number = std::move(take)};
}

template <typename Integer, typename Target>
JsonShape whole_into(Target& target, Integer least, Integer most) {
  return number_to([&target, least, most](long double value) {
    if (value < least || value > most || value != static_cast<Integer>(value))
      throw WrongJsonValue{"is not a whole number from {} to {}", least, most};
    target = static_cast<Integer>(value);
  });
}

template <typename Target>
JsonShape count_into(Target& target, std::uint64_t most = UINT64_MAX) {
  return whole_into<std::uint64_t>(target, 0, most);
}

inline JsonShape fraction_into(std::optional<double>& target) {
  return number_to([&target](long double value) {
    if (value < 0 || value > 1) throw WrongJsonValue{"is not a fraction from 0 to 1"};
    target = static_cast<double>(value);
  });
}

inline JsonShape flag_into(bool& target) {
  return {.kind = JsonShape::Kind::boolean,
          .take_number = [&target](long double value) { target = value != 0; }};
}

}  // namespace hookline
