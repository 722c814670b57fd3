#include "chunks.h"

#include <hookline/names.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <unordered_map>
#include <utility>

#include "coroutines.h"
#include "debug_hook.h"
#include "function_names.h"
#include "modules.h"
#include "running.h"
#include "sections.h"
#include "stock.h"

namespace hookline::lua {
namespace {

// Never destroyed: the state may be closed as the process exits.
std::unordered_map<const void*, Function>& live_functions() {
  static auto& functions = *new std::unordered_map<const void*, Function>;
  return functions;
}

Chunk* collected_chunks = nullptr;

// Keeps a copy of what Lua reads.
struct Recording {
  lua_Reader reader;
  void* data;
  std::string text{};
  bool is_whole = true;

  static const char* read(lua_State* state, void* self, size_t* size) {
    auto& recording = *static_cast<Recording*>(self);
    const char* piece = recording.reader(state, recording.data, size);
    try {
      if (piece != nullptr && recording.is_whole) recording.text.append(piece, *size);
    } catch (const std::bad_alloc&) {
      recording.is_whole = false;
    }
    return piece;
  }
};

// `load` names a string by its own text, which may be long, secret, and different each time.
std::string_view file_of(std::string_view chunk_name, std::string_view text) {
  if (chunk_name.starts_with("@./")) return chunk_name.substr(3);
  if (chunk_name.starts_with('@') || chunk_name.starts_with('=')) return chunk_name.substr(1);
  const bool is_label =
      !chunk_name.empty() && !text.starts_with(chunk_name) && !text.starts_with(LUA_SIGNATURE);
  return is_label ? chunk_name : "[string]";
}

void add_chunk(lua_State* state, const Prototype& main, Recording& recording) {
  const std::string_view chunk_name = text_of(main.chunk_name);
  const bool is_from_command_line =
      inside(state).activation->code() == reinterpret_cast<const void*>(command_function);
  const Origin origin{file_of(chunk_name, recording.text), module_being_searched(state),
                      is_from_command_line};

  std::vector<NamedPrototype> named = name_functions(main, origin);
  auto unowned = std::make_unique<Chunk>();
  Chunk& chunk = *unowned;
  const bool is_generated = !chunk_name.starts_with('@') && !is_from_command_line;
  for (auto& [prototype, name] : named) {
    const auto [entry, is_new] = live_functions().try_emplace(prototype);
    if (!is_new) continue;
    entry->second.chunk = &chunk;
    entry->second.name = std::move(name);
    if (chunk.live_functions++ == 0) static_cast<void>(unowned.release());  // its functions own it
  }

  const bool may_be_wanted = !is_generated || has_agents() || HOOKLINE_ENABLED(code::source_load);
  if (!may_be_wanted || !recording.is_whole || recording.text.starts_with(LUA_SIGNATURE)) return;
  if (!load_source(chunk, std::string{origin.file}, recording.text)) return;
  for (const NamedPrototype& each : named)
    add_sections(function_of(each.prototype), *each.prototype);
  if (has_agents()) {
    function_of(&main).is_awaited = true;
    ++awaited_chunks;
    notice_interest();
  } else {
    drop_failure(hookline_code_source_runs(chunk.source));
  }
}

}  // namespace

bool has_agents() {
  static const bool has = std::getenv("HOOKLINE_AGENTS") != nullptr;
  return has;
}

Function& find_function(const void* prototype) {
  static auto& forgotten = *new Function{unnamed.c_str()};  // there was no memory for it
  const auto found = live_functions().find(prototype);
  return found != live_functions().end() ? found->second : forgotten;
}

void note_first_run(Function& function) {
  function.is_awaited = false;
  --awaited_chunks;
  drop_failure(hookline_code_source_runs(function.chunk->source));
  notice_interest();
}

void unload_collected_chunks() {
  for (Chunk** link = &collected_chunks; *link != nullptr;) {
    if ((*link)->open_visits != 0) {
      link = &(*link)->next_collected;
      continue;
    }
    const std::unique_ptr<Chunk> chunk{std::exchange(*link, (*link)->next_collected)};
    unload_source(*chunk);
  }
}

extern "C" {

int lua_load(lua_State* state, lua_Reader reader, void* data, const char* name, const char* mode) {
  if (!is_scripts(state)) return stock::load(state, reader, data, name, mode);
  Recording recording{reader, data};
  const int status = stock::load(state, Recording::read, &recording, name, mode);
  if (status != LUA_OK) return status;
  const int readers_errno = errno;
  try {
    const auto& closure = *static_cast<const Closure*>(lua_topointer(state, -1));
    add_chunk(state, *static_cast<const Prototype*>(closure.code), recording);
  } catch (const std::bad_alloc&) {
    // The script goes on, and what has no record is counted under one name.
  }
  errno = readers_errno;
  return status;
}

// Its address will be used again.
void luaF_freeproto(lua_State* state, Prototype* prototype) {
  if (is_scripts(state)) {
    if (auto& recent = recent_functions[prototype]; recent.address == prototype) recent = {};
    if (const auto entry = live_functions().extract(prototype)) {
      Chunk& chunk = *entry.mapped().chunk;
      if (const char* name = entry.mapped().held_name) hookline_retire(name);
      if (entry.mapped().is_awaited) --awaited_chunks;
      if (--chunk.live_functions == 0)
        chunk.next_collected = std::exchange(collected_chunks, &chunk);
    }
  }
  stock::free_prototype(state, prototype);
}
}

}  // namespace hookline::lua
