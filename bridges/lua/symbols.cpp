#include "symbols.h"

#include <hookline/registry.h>

#include <unordered_map>

namespace hookline::lua {

Symbol bounded_symbol(std::string_view name, bool is_generated) noexcept try {
  constexpr size_t longest_name = 240;
  static size_t room_for_generated = 10'000;
  static size_t room_for_others = 100'000;
  static auto& known = *new std::unordered_map<std::string_view, Symbol>;

  name = name.substr(0, std::min(name.find('\0'), longest_name));
  if (const auto found = known.find(name); found != known.end()) return found->second;
  size_t& room = is_generated ? room_for_generated : room_for_others;
  if (room == 0) return is_generated ? Symbol{"[generated]"} : Symbol{"[other]"};
  const char* text = hookline_intern(name.data(), name.size());
  if (text == nullptr) return Symbol{"[other]"};
  --room;
  return known.emplace(text, hookline_symbol_of(text)).first->second;
} catch (const std::bad_alloc&) {
  return Symbol{"[other]"};
}

}  // namespace hookline::lua
