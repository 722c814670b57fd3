#include "symbols.h"

#include <hookline/names.h>

#include <unordered_set>

#include "chunks.h"

namespace hookline::lua {
namespace {

// An agent may keep a Symbol to print it at exit, so a limited number are never retired.
void keep_for_agents(std::string_view name, const char* text) noexcept try {
  constexpr size_t most_names = 110'000;
  static auto& kept = *new std::unordered_set<const char*>;
  if (kept.size() < most_names && kept.insert(text).second)
    hookline_intern(name.data(), name.size());
} catch (const std::bad_alloc&) {
  hookline_intern(name.data(), name.size());
}

}  // namespace

const char* hold_name(std::string_view name) noexcept {
  constexpr size_t longest_name = 240;
  name = name.substr(0, longest_name);
  const char* text = hookline_intern(name.data(), name.size());
  if (text != nullptr && has_agents()) keep_for_agents(name, text);
  return text;
}

}  // namespace hookline::lua
