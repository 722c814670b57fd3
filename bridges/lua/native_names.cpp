#include "native_names.h"

#include <dlfcn.h>

#include <cerrno>
#include <map>
#include <memory>
#include <sstream>
#include <string>

#include "address_cache.h"
#include "modules.h"
#include "running.h"
#include "symbols.h"

namespace hookline::lua {
namespace {

using NativeNames = std::map<const void*, std::string>;

// The library's functions that are in no table.
constexpr const char* hidden_functions = R"(
  package.loaded._G = nil
  local names = {
    ["ipairs iterator"] = ipairs({}),
    ["string.gmatch iterator"] = string.gmatch("", ""),
    ["utf8.codes iterator"] = utf8.codes(""),
    ["utf8.codes lax iterator"] = utf8.codes("", true),
    ["io.lines iterator"] = io.stdin:lines(),
    ["coroutine.wrap function"] = coroutine.wrap(print),
  }
  for name, value in pairs(_G) do names[name] = value end
  for name, value in pairs(getmetatable("")) do names["string." .. name] = value end
  for index, value in ipairs(package.searchers) do
    names["package.searchers[" .. index .. "]"] = value
  end
  package.loaded._G = names
)";

// Calls `visit` with each string key of the table on top, and its value on top.
template <typename Visit>
void for_each_field(lua_State* state, Visit visit) {
  if (!lua_istable(state, -1)) return;
  for (lua_pushnil(state); lua_next(state, -2) != 0; lua_pop(state, 1)) {
    if (lua_type(state, -2) == LUA_TSTRING) visit(std::string{lua_tostring(state, -2)});
  }
}

// Of several names the shortest wins, whatever the order of a table.
void add_fields(lua_State* state, const std::string& prefix, NativeNames& names) {
  for_each_field(state, [&](const std::string& key) {
    if (!lua_iscfunction(state, -1)) return;
    const std::string name = prefix + key;
    std::string& best = names[reinterpret_cast<const void*>(lua_tocfunction(state, -1))];
    if (best.empty() || std::pair{name.size(), name} < std::pair{best.size(), best}) best = name;
  });
}

// The functions of loaded modules, and the methods of the types that they have registered.
NativeNames names_in(lua_State* state, bool with_globals) {
  NativeNames of_modules;
  NativeNames of_types;
  lua_pushvalue(state, LUA_REGISTRYINDEX);
  for_each_field(state, [&](const std::string& entry) {
    if (entry == LUA_LOADED_TABLE) {
      add_fields(state, "", of_modules);
      for_each_field(state, [&](const std::string& module) {
        if (module != LUA_GNAME) add_fields(state, module + '.', of_modules);
        if (module == LUA_GNAME && with_globals) add_fields(state, "", of_modules);
      });
    } else if (entry != LUA_PRELOAD_TABLE) {
      const std::string prefix = entry == LUA_FILEHANDLE ? "file:" : entry + ':';
      add_fields(state, prefix, of_types);
      for_each_field(state, [&](const std::string& key) {
        if (key == "__index") add_fields(state, prefix, of_types);
      });
    }
  });
  lua_pop(state, 1);
  of_modules.merge(of_types);
  return of_modules;
}

// From a state of its own, where no script has renamed anything.
NativeNames standard_names() {
  const std::unique_ptr<lua_State, void (*)(lua_State*)> scratch{luaL_newstate(), lua_close};
  if (!scratch) throw std::bad_alloc{};
  lua_pushcfunction(scratch.get(), [](lua_State* state) {
    luaL_openlibs(state);
    return luaL_dostring(state, hidden_functions) ? lua_error(state) : 0;
  });
  if (lua_pcall(scratch.get(), 0, 0, 0) != LUA_OK) throw std::bad_alloc{};
  NativeNames names = names_in(scratch.get(), true);
  names[reinterpret_cast<const void*>(reporting_require)] = "require";
  names[reinterpret_cast<const void*>(add_traceback)] = "message handler";
  return names;
}

std::string name_from_linker(const void* function) {
  Dl_info info{};
  if (dladdr(function, &info) == 0 || info.dli_fname == nullptr) return "[C]";
  if (info.dli_saddr == function && info.dli_sname != nullptr) return info.dli_sname;
  const std::string_view path = info.dli_fname;
  std::ostringstream name;
  name << path.substr(path.rfind('/') + 1) << "+0x" << std::hex
       << static_cast<const char*>(function) - static_cast<const char*>(info.dli_fbase);
  return name.str();
}

[[gnu::noinline]] Symbol find_native_name(lua_State* state, const void* function) noexcept try {
  static auto& known = *new NativeNames{standard_names()};
  if (!known.contains(function)) known.merge(names_in(state, false));
  if (!known.contains(function)) {
    const NativeNames global = names_in(state, true);
    known[function] = global.contains(function) ? global.at(function) : name_from_linker(function);
  }
  const char* name = hold_name(known[function]);  // for good, since C functions are few
  return name != nullptr ? hookline_symbol_of(name) : unnamed;
} catch (const std::bad_alloc&) {
  return unnamed;  // Lua restores the stack after a hook
}

constinit AddressCache<const char*> recent_natives;

}  // namespace

Symbol native_name(lua_State* state, const void* function) noexcept {
  auto& recent = recent_natives[function];
  if (recent.address != function) [[unlikely]]
    recent = {function, find_native_name(state, function).c_str()};
  return hookline_symbol_of(recent.value);
}

}  // namespace hookline::lua
