// What the host knows of each chunk that is loaded, and of its functions, until they are collected.
#pragma once

#include <hookline/instrument.h>

#include <atomic>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "address_cache.h"
#include "internals.h"
#include "symbols.h"

namespace hookline::lua {

// Sections that have an instrument, in all chunks.
inline std::atomic<size_t> instrumented_lines{0};
inline std::atomic<size_t> instrumented_bodies{0};

// Chunks whose first run an agent may be waiting for.
inline std::atomic<size_t> awaited_chunks{0};

struct Chunk {
  hookline_source* source = nullptr;
  size_t live_functions = 0;
  size_t open_visits = 0;
  Chunk* next_collected = nullptr;

  // The source's `invalidate` changes these, on any thread.
  std::mutex mutex;
  std::unordered_set<const hookline_section*> lines_in_use;
  std::unordered_set<const hookline_section*> bodies_in_use;
};

// No listener may raise an error in the script.
inline void drop_failure(hookline_error error) {
  hookline_failure failure{};
  if (error == HOOKLINE_ERROR_FOR_GUEST && hookline_code_take_failure(&failure) == HOOKLINE_OK &&
      failure.release != nullptr)
    failure.release(failure.payload);
}

// One prototype. All of its closures share it.
struct Function {
  const char* held_name = nullptr;  // from its first call that is reported
  hookline_section* body = nullptr;
  bool is_awaited = false;
  int first_line = 0;
  std::vector<hookline_section*> lines{};  // from `first_line` on; null for one without code
  Chunk* chunk = nullptr;
  std::string name{};

  Symbol symbol() {
    if (held_name == nullptr) [[unlikely]] {
      held_name = hold_name(name);
      if (held_name == nullptr) return unnamed;
    }
    return hookline_symbol_of(held_name);
  }

  // Lua says when a line begins, and not when it ends.
  void reach(int line, lua_State* state) {
    const auto index = static_cast<size_t>(line - first_line);
    if (index >= lines.size() || lines[index] == nullptr) return;
    hookline_visit visit;
    drop_failure(hookline_code_enter(&visit, lines[index], this, state, nullptr));
    drop_failure(hookline_code_leave(&visit, hookline_void_result()));
  }
};

inline constinit AddressCache<Function*> recent_functions;
Function& find_function(const void* prototype);

inline Function& function_of(const void* prototype) {
  auto& recent = recent_functions[prototype];
  if (recent.address != prototype) [[unlikely]]
    recent = {prototype, &find_function(prototype)};
  return *recent.value;
}

bool has_agents();

void note_first_run(Function& function);

void unload_collected_chunks();

}  // namespace hookline::lua
