// Short ways to write the shapes of json_shape.h. A shape keeps a reference to its target.
#pragma once

#include <optional>
#include <utility>

#include "model/snapshot.h"
#include "outputs/json/json_shape.h"

namespace hookline {

inline constexpr std::uint64_t longest_watch_ns = 1'000'000'000'000'000'000;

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

template <typename Target>
JsonShape seconds_as_ns_into(Target& target) {
  return number_to([&target](long double seconds) {
    if (seconds < 0 || seconds > in_seconds(UINT64_MAX))
      throw WrongJsonValue{"is not a time from 0 to 584 years"};
    target = static_cast<std::uint64_t>(std::min<long double>(seconds * 1e9L + 0.5L, UINT64_MAX));
  });
}

template <typename Item>
void append_within(std::vector<Item>& items, const Item& item, size_t limit) {
  if (items.size() == limit) throw WrongJsonValue{"is past the limit of {}", limit};
  items.push_back(item);
}

inline JsonShape fraction_into(std::optional<double>& target) {
  return number_to([&target](long double value) {
    if (value < 0 || value > 1) throw WrongJsonValue{"is not a fraction from 0 to 1"};
    target = static_cast<double>(value);
  });
}

template <typename Target>
JsonShape flag_into(Target& target) {
  return {.kind = JsonShape::Kind::boolean,
          .take_number = [&target](long double value) { target = value != 0; }};
}

}  // namespace hookline
