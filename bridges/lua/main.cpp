// hookline-lua takes the command line of `lua`. Lua's errors unwind these functions by longjmp, so
// none of them holds an object with a destructor.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "prompt.h"
#include "reporting.h"
#include "running.h"

namespace hookline::lua {
namespace {

constexpr const char* usage = R"(usage: %s [options] [script [args]]
  -e CODE      run CODE
  -l MOD       require MOD into the global of that name
  -l NAME=MOD  require MOD into the global NAME
  -i           give a prompt after the script
  -v           print Lua's version
  -E           ignore LUA_INIT, LUA_PATH and LUA_CPATH
  -W           turn warnings on
  --           end the options
  -            end the options, and run standard input
)";

struct CommandLine {
  struct Step {
    char option;
    const char* value;
  };

  std::vector<const char*> words;
  std::vector<Step> steps{};
  size_t script = 1;  // past the words if there is none
  bool is_interactive = false;
  bool shows_version = false;
  bool ignores_environment = false;
  bool has_code = false;

  [[nodiscard]] bool has_script() const { return script < words.size(); }
};

bool refuse_option(const char* format, const char* option) {
  static_cast<void>(std::fprintf(stderr, "%s: ", program_name));
  static_cast<void>(std::fprintf(stderr, format, option));
  static_cast<void>(std::fprintf(stderr, usage, program_name));
  return false;
}

bool read_options(CommandLine& line) {
  while (line.has_script()) {
    const char* option = line.words[line.script];
    const std::string_view word = option;
    if (!word.starts_with('-') || word == "-") break;
    ++line.script;
    if (word == "--") break;
    if (word[1] == 'e' || word[1] == 'l') {
      if (word.size() == 2 && (!line.has_script() || *line.words[line.script] == '-'))
        return refuse_option("'%s' needs argument\n", option);
      line.steps.push_back({word[1], word.size() == 2 ? line.words[line.script++] : option + 2});
      line.has_code = line.has_code || word[1] == 'e';
    } else if (word == "-W") {
      line.steps.push_back({'W', nullptr});
    } else if (word == "-E") {
      line.ignores_environment = true;
    } else if (word == "-i" || word == "-v") {
      line.shows_version = true;
      line.is_interactive = line.is_interactive || word == "-i";
    } else {
      return refuse_option("unrecognized option '%s'\n", option);
    }
  }
  return true;
}

void show_version() {
  static_cast<void>(std::puts(LUA_COPYRIGHT));
  static_cast<void>(std::fflush(stdout));
}

void set_arg(lua_State* state, const CommandLine& line) {
  const int zero = line.has_script() ? static_cast<int>(line.script) : 0;
  lua_createtable(state, static_cast<int>(line.words.size()) - zero - 1, zero + 1);
  lua_Integer index = -zero;
  for (const char* word : line.words) {
    lua_pushstring(state, word);
    lua_rawseti(state, -2, index++);
  }
  lua_setglobal(state, "arg");
}

bool run_loaded(lua_State* state, int status) {
  return succeeded(state, status) && succeeded(state, call_interruptibly(state, 0, 0));
}

bool run_code(lua_State* state, const char* code, const char* name) {
  return run_loaded(state, luaL_loadbuffer(state, code, std::strlen(code), name));
}

bool run_init(lua_State* state) {
  for (const char* name : {"=LUA_INIT" LUA_VERSUFFIX, "=LUA_INIT"}) {
    const char* value = std::getenv(name + 1);
    if (value == nullptr) continue;
    return *value == '@' ? run_loaded(state, luaL_loadfile(state, value + 1))
                         : run_code(state, value, name);
  }
  return true;
}

bool require_global(lua_State* state, const char* request) {
  const size_t name_size = std::strcspn(request, "=");
  const char* name = lua_pushlstring(state, request, name_size);
  lua_getglobal(state, "require");
  lua_pushstring(state, request[name_size] == '=' ? request + name_size + 1 : request);
  if (!succeeded(state, call_interruptibly(state, 1, 1))) return false;
  lua_setglobal(state, name);
  lua_pop(state, 1);
  return true;
}

bool run_step(lua_State* state, CommandLine::Step step) {
  if (step.option == 'e') return run_code(state, step.value, "=(command line)");
  if (step.option == 'l') return require_global(state, step.value);
  lua_warning(state, "@on", 0);
  return true;
}

// Its arguments come from `arg`, which earlier code may have changed.
bool run_script(lua_State* state, const CommandLine& line) {
  const char* path = line.words[line.script];
  const bool is_input =
      std::strcmp(path, "-") == 0 && std::strcmp(line.words[line.script - 1], "--") != 0;
  if (!succeeded(state, luaL_loadfile(state, is_input ? nullptr : path))) return false;
  if (lua_getglobal(state, "arg") != LUA_TTABLE) luaL_error(state, "'arg' is not a table");
  const int table = lua_gettop(state);
  const auto count = static_cast<int>(luaL_len(state, table));
  luaL_checkstack(state, count + 3, "too many arguments to script");
  for (int index = 1; index <= count; ++index) lua_rawgeti(state, table, index);
  lua_remove(state, table);
  return succeeded(state, call_interruptibly(state, count, 0));
}

bool run_command(lua_State* state, const CommandLine& line) {
  if (line.shows_version) show_version();
  if (line.ignores_environment) {
    lua_pushboolean(state, 1);
    lua_setfield(state, LUA_REGISTRYINDEX, "LUA_NOENV");
  }
  luaL_openlibs(state);
  set_arg(state, line);
  lua_gc(state, LUA_GCGEN, 0, 0);
  start_reporting(state);

  if (!line.ignores_environment && !run_init(state)) return false;
  for (const CommandLine::Step step : line.steps) {
    if (!run_step(state, step)) return false;
  }
  if (line.has_script() && !run_script(state, line)) return false;
  const bool is_idle = !line.has_script() && !line.has_code && !line.shows_version;
  if (is_idle && isatty(STDIN_FILENO) == 0) {
    run_loaded(state, luaL_loadfile(state, nullptr));  // `lua` succeeds whatever this does
  } else if (is_idle || line.is_interactive) {
    if (is_idle) show_version();
    run_prompt(state);
  }
  return true;
}

int run_main(CommandLine line) {
  if (!line.words.empty() && *line.words[0] != 0) program_name = line.words[0];
  if (!read_options(line)) return EXIT_FAILURE;
  lua_State* state = luaL_newstate();
  if (state == nullptr) {
    complain("cannot create state: not enough memory");
    return EXIT_FAILURE;
  }
  command_function = [](lua_State* inner) {
    const auto& given = *static_cast<const CommandLine*>(lua_touserdata(inner, 1));
    lua_pushboolean(inner, run_command(inner, given) ? 1 : 0);
    return 1;
  };
  lua_pushcfunction(state, command_function);
  lua_pushlightuserdata(state, &line);
  const bool is_success =
      succeeded(state, lua_pcall(state, 1, 1, 0)) && lua_toboolean(state, -1) != 0;
  lua_close(state);
  return is_success ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace hookline::lua

int main(int count, char** words) { return hookline::lua::run_main({{words, words + count}}); }
