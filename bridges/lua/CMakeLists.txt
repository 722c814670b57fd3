# The host steps into calls inside Lua, so it needs the static library, of a release that
# internals.h describes.
find_path(HOOKLINE_LUA_INCLUDE_DIR lua.h PATH_SUFFIXES lua5.4 lua54 lua-5.4)
find_library(HOOKLINE_LUA_ARCHIVE NAMES liblua5.4.a liblua54.a liblua.a)
if(HOOKLINE_LUA_INCLUDE_DIR)
  file(STRINGS ${HOOKLINE_LUA_INCLUDE_DIR}/lua.h release REGEX "define LUA_VERSION_(MINOR|RELEASE)[ \t]")
endif()
if(NOT HOOKLINE_LUA_ARCHIVE OR NOT CMAKE_OBJCOPY OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
   OR NOT release MATCHES "\"4\".*\"([4-8])\"")
  message(STATUS "Leaving out hookline-lua: it needs the headers and the static library of "
                 "Lua 5.4.4 to 5.4.8 (liblua5.4-dev)")
  return()
endif()

# See stock.h.
set(interposed lua_close lua_gethook lua_gethookmask lua_load lua_resetthread lua_resume lua_sethook
               luaC_changemode luaC_fullgc luaC_step luaD_pcall luaD_throw luaE_freethread
               luaF_freeproto)
if(CMAKE_MATCH_1 GREATER_EQUAL 6)
  list(APPEND interposed lua_closethread)
endif()
foreach(name IN LISTS interposed)
  list(APPEND renames --redefine-sym=${name}=stock_${name})
  list(APPEND wraps LINKER:--wrap=stock_${name},--defsym=__wrap_stock_${name}=${name})
endforeach()

function(hookline_lua_host target renames)
  # Aligned, the interpreter's speed does not depend on how much code is linked before it.
  set(archive ${CMAKE_CURRENT_BINARY_DIR}/${target}.a)
  add_custom_command(
    OUTPUT ${archive}
    COMMAND ${CMAKE_OBJCOPY} --set-section-alignment=.text=64 ${renames} ${HOOKLINE_LUA_ARCHIVE} ${archive}
    DEPENDS ${HOOKLINE_LUA_ARCHIVE}
    VERBATIM)
  add_executable(${target} ${ARGN} ${archive})
  hookline_warnings(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${HOOKLINE_LUA_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${archive} hookline::probes m ${CMAKE_DL_LIBS})
  # C modules find Lua in the program.
  target_link_options(${target} PRIVATE
    LINKER:--export-dynamic-symbol=lua_*,--export-dynamic-symbol=luaL_*,--export-dynamic-symbol=luaopen_*)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
hookline_lua_host(hookline_lua "${renames}" ${sources})
set_target_properties(hookline_lua PROPERTIES OUTPUT_NAME hookline-lua)
target_link_libraries(hookline_lua PRIVATE hookline::runtime)
target_link_options(hookline_lua PRIVATE
  ${wraps} LINKER:--wrap=fread,--wrap=funlockfile,--wrap=pclose,--wrap=system)

if(HOOKLINE_BUILD_BENCHMARKS)
  hookline_lua_host(bench_lua_without_hooks "" main.cpp prompt.cpp running.cpp)
  target_compile_definitions(bench_lua_without_hooks PRIVATE HOOKLINE_DISABLE)
endif()
