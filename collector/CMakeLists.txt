find_package(PkgConfig REQUIRED)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(libmicrohttpd REQUIRED libmicrohttpd) # for its header: it is loaded only to serve
pkg_check_modules(ncursesw REQUIRED ncursesw) # for its header: it is loaded only to draw top
pkg_check_modules(libcurl REQUIRED libcurl) # for its header: it is loaded only to push OTLP
find_path(HOOKLINE_CAPSTONE_DIR capstone/capstone.h REQUIRED) # for its header: it is loaded only to decode
pkg_check_modules(liblzma REQUIRED liblzma) # for its header: it is loaded only for compressed symbols
find_path(HOOKLINE_PROTOZERO_DIR protozero/pbf_writer.hpp REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Folders.cmake)
set(collector_root ${CMAKE_CURRENT_SOURCE_DIR})

# These run inside other programs, so they take no libc, and none of this build's instrumentation.
function(hookline_guest_library target)
  add_library(${target} MODULE ${ARGN})
  hookline_warnings(${target})
  string(REPLACE _ - name ${target})
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden PREFIX "" OUTPUT_NAME ${name})
  target_include_directories(${target} PRIVATE ${collector_root} ${PROJECT_SOURCE_DIR}/bpf/include)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE -O2 -ffreestanding -fno-builtin -fno-stack-protector -fno-sanitize=all)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    target_compile_options(${target} PRIVATE -mno-outline-atomics) # which are calls into libgcc
  endif()
  target_link_options(${target} PRIVATE -nostdlib -fno-sanitize=all -s LINKER:--no-undefined)
endfunction()

add_library(collector_libraries INTERFACE)
target_include_directories(collector_libraries INTERFACE . ${PROJECT_SOURCE_DIR}/runtime/include) # the lane's layout
target_include_directories(collector_libraries SYSTEM INTERFACE ${libcurl_INCLUDE_DIRS} ${libmicrohttpd_INCLUDE_DIRS}
                           ${ncursesw_INCLUDE_DIRS} ${HOOKLINE_PROTOZERO_DIR} ${HOOKLINE_CAPSTONE_DIR} ${liblzma_INCLUDE_DIRS})
target_link_libraries(collector_libraries INTERFACE hookline::probes hookline_bpf fmt::fmt nlohmann_json::nlohmann_json
                      PkgConfig::libelf tomlplusplus::tomlplusplus ZLIB::ZLIB CLI11::CLI11 ${CMAKE_DL_LIBS} -pthread)
# Only the static library has the demangler that can be stopped. The shared one comes first, so that it gives all the rest.
target_link_libraries(collector_libraries INTERFACE -lstdc++ -l:libsupc++.a)

# The objects of all folders.
add_library(hookline_collector STATIC)
target_link_libraries(hookline_collector PUBLIC collector_libraries)

file(GLOB_RECURSE collector_folders CONFIGURE_DEPENDS RELATIVE ${collector_root} CMakeLists.txt)
list(REMOVE_ITEM collector_folders CMakeLists.txt)
list(TRANSFORM collector_folders REPLACE "/CMakeLists.txt$" "")
foreach(path IN LISTS collector_folders)
  add_subdirectory(${path})
endforeach()
hookline_check_folders()

add_executable(hookline_command cli/main.cpp)
hookline_warnings(hookline_command)
set_target_properties(hookline_command PROPERTIES OUTPUT_NAME hookline)
target_link_libraries(hookline_command PRIVATE hookline_collector)
include(${PROJECT_SOURCE_DIR}/cmake/Usage.cmake)
