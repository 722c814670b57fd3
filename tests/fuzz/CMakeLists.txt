# The fuzzers are a project of their own, because they need clang and every source instrumented.
# scripts/fuzz builds and runs them.
cmake_minimum_required(VERSION 3.21)
project(hookline_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(HOOKLINE_UNITY_BUILD ON)
get_filename_component(root ../.. ABSOLUTE)
set(collector ${root}/collector)
include(${root}/cmake/Embed.cmake)
include(${root}/cmake/Unity.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)

file(GLOB targets CONFIGURE_DEPENDS *.cpp)
set(parsers adapters/* base/* binary/* binary/code/* model/* inspect/listing inspect/ways inspect/script/* cli/setting_layers
            outputs/checks/* outputs/comparison/* outputs/findings/* outputs/json/* outputs/otlp/settings outputs/otlp/verdict
            outputs/page/* outputs/profiles/* outputs/text/* processes/proc_text processes/proc 
            processes/memory processes/start_up sources/budget sources/lane/lane_file sources/lane/lane_rows
            sources/lane/lane_gauges sources/lane/path_times sources/lane/records sources/uprobe/plan/*
            runtimes/*/functions runtimes/*/layout runtimes/*/collections runtimes/*/exceptions
            runtimes/cpython/imports runtimes/cpython/lock_waits runtimes/cpython/traceback_places
            runtimes/*/service processes/cgroups processes/service_names processes/systemd_unit
            runtimes/*/stacks runtimes/go/stack_names sources/uprobe/stacks/frame_text
            runtimes/*/fibers runtimes/ruby/heap runtimes/ruby/loaded_files runtimes/*/heap_limit
            runtimes/go/function_table runtimes/go/pauses runtimes/go/calls runtimes/node/modules runtimes/node/stalls
  runtimes/dotnet/events sources/eventpipe/commands sources/eventpipe/event_tally sources/eventpipe/nettrace
  runtimes/hotspot/perf_counters runtimes/hotspot/perf_data sources/counters/counter_tally)
list(TRANSFORM parsers REPLACE ".+" "${collector}/\\0.cpp")
file(GLOB parsers CONFIGURE_DEPENDS ${parsers})
list(FILTER parsers EXCLUDE REGEX "/signals\\.cpp$")

add_executable(hookline_fuzz ${parsers} ${targets})
hookline_compile_by_folder(hookline_fuzz)
file(GLOB adapters ${collector}/runtimes/*/*.toml)
file(GLOB page_assets ${collector}/outputs/page/assets/*)
hookline_embed(hookline_fuzz embedded_adapters ${adapters})
hookline_embed(hookline_fuzz embedded_page_assets ${page_assets})
# The page only copies its chart library, so any small script will do.
hookline_embed(hookline_fuzz embedded_chart_library ${collector}/outputs/page/assets/format.js)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_definitions(hookline_fuzz PRIVATE _GLIBCXX_ASSERTIONS HOOKLINE_VERSION="0")
target_compile_options(hookline_fuzz PRIVATE ${sanitizers} -gline-tables-only -ffunction-sections)
target_include_directories(hookline_fuzz PRIVATE ${collector} ${root}/bpf/include ${root}/probes/include
                           ${root}/runtime/include)
# What no fuzzer reaches is dropped, and with it the need for the rest of the collector.
target_link_options(hookline_fuzz PRIVATE ${sanitizers} -fuse-ld=lld LINKER:--gc-sections)
target_link_libraries(hookline_fuzz PRIVATE fmt::fmt nlohmann_json::nlohmann_json
                      tomlplusplus::tomlplusplus elf z ${CMAKE_DL_LIBS} -lstdc++ -l:libsupc++.a)
