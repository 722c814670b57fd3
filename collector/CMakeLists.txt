find_package(PkgConfig REQUIRED)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(libmicrohttpd REQUIRED libmicrohttpd) # for its header: it is loaded only to serve
pkg_check_modules(ncursesw REQUIRED ncursesw) # for its header: it is loaded only to draw top
pkg_check_modules(libcurl REQUIRED libcurl) # for its header: it is loaded only to push OTLP
find_path(HOOKLINE_PROTOZERO_DIR protozero/pbf_writer.hpp REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_file(HOOKLINE_CHART_JS chart.min.js HINTS ENV HOOKLINE_CHART_DIR PATHS /usr/share/javascript/chart.js)
if(NOT EXISTS "${HOOKLINE_CHART_JS}")
  message(FATAL_ERROR "The report page needs Chart.js 3. Install Debian's libjs-chart.js, or set the "
                      "environment variable HOOKLINE_CHART_DIR to a folder that holds its chart.min.js.")
endif()
include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

# These run inside other programs, so they take no libc, and none of this build's instrumentation.
function(hookline_guest_library target)
  add_library(${target} MODULE ${ARGN})
  hookline_warnings(${target})
  string(REPLACE _ - name ${target})
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden PREFIX "" OUTPUT_NAME ${name})
  target_include_directories(${target} PRIVATE . ${PROJECT_SOURCE_DIR}/bpf/include)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE -O2 -ffreestanding -fno-builtin -fno-stack-protector -fno-sanitize=all)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    target_compile_options(${target} PRIVATE -mno-outline-atomics) # which are calls into libgcc
  endif()
  target_link_options(${target} PRIVATE -nostdlib -fno-sanitize=all -s LINKER:--no-undefined)
endfunction()
file(GLOB audit_sources CONFIGURE_DEPENDS launch/audit/*.c)
hookline_guest_library(hookline_audit ${audit_sources})
hookline_guest_library(hookline_php launch/php_probes.c)
set(guest_libraries hookline_audit hookline_php)

# The collector checks the command as the audit library checks each later program.
add_library(hookline_passing OBJECT launch/audit/launchers.c launch/audit/passing.c launch/audit/programs.c
                                    launch/audit/static_tools.c launch/audit/variable.c)
hookline_warnings(hookline_passing)
target_include_directories(hookline_passing PRIVATE . ${PROJECT_SOURCE_DIR}/bpf/include)
target_compile_definitions(hookline_passing PRIVATE _GNU_SOURCE)

file(GLOB adapters CONFIGURE_DEPENDS adapters/*.toml)
# CPython's adapter tells the user which bridge this build has.
if(TARGET hookline_python)
  set(BUILT_IN_BRIDGE "has it for Python ${python_bridge_version}")
else()
  set(BUILT_IN_BRIDGE "was built without it, for lack of python3-dev")
endif()
configure_file(runtimes/cpython/cpython.toml cpython.toml @ONLY)
list(TRANSFORM adapters REPLACE ".*/cpython.toml$" ${CMAKE_CURRENT_BINARY_DIR}/cpython.toml)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.cpp$")

add_library(hookline_collector STATIC ${sources})
hookline_warnings(hookline_collector)
hookline_compile_by_folder(hookline_collector)
target_sources(hookline_collector PRIVATE $<TARGET_OBJECTS:hookline_passing>)
set_property(SOURCE base/version.cpp PROPERTY COMPILE_DEFINITIONS HOOKLINE_VERSION="${PROJECT_VERSION}")
hookline_embed(hookline_collector embedded_completion ${CMAKE_CURRENT_SOURCE_DIR}/usage/hookline.bash
               ${CMAKE_CURRENT_SOURCE_DIR}/usage/hookline.zsh)
hookline_embed(hookline_collector embedded_adapters ${adapters})
file(GLOB page_assets CONFIGURE_DEPENDS page/assets/*)
hookline_embed(hookline_collector embedded_page_assets ${page_assets})
hookline_embed(hookline_collector embedded_chart_library ${HOOKLINE_CHART_JS})
list(TRANSFORM guest_libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE guest_files)
hookline_embed(hookline_collector embedded_audit_library ${guest_files})
add_dependencies(hookline_collector ${guest_libraries})
hookline_embed(hookline_collector embedded_python_bridge ${python_bridge_files})
if(TARGET hookline_python)
  add_dependencies(hookline_collector hookline_python_loader)
endif()
target_include_directories(hookline_collector PUBLIC . ${PROJECT_SOURCE_DIR}/runtime/include) # the lane's layout
target_include_directories(hookline_collector SYSTEM PUBLIC ${libcurl_INCLUDE_DIRS} ${libmicrohttpd_INCLUDE_DIRS}
                           ${ncursesw_INCLUDE_DIRS} ${HOOKLINE_PROTOZERO_DIR})
target_link_libraries(hookline_collector
  PUBLIC hookline::probes hookline_bpf fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::libelf tomlplusplus::tomlplusplus ZLIB::ZLIB
          CLI11::CLI11 ${CMAKE_DL_LIBS} -pthread)

add_executable(hookline_command cli/main.cpp)
hookline_warnings(hookline_command)
set_target_properties(hookline_command PROPERTIES OUTPUT_NAME hookline)
target_link_libraries(hookline_command PRIVATE hookline_collector)
include(${PROJECT_SOURCE_DIR}/cmake/Usage.cmake)
