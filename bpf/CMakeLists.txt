find_package(PkgConfig REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET GLOBAL libbpf>=1.1)
find_program(HOOKLINE_BPF_CLANG clang REQUIRED)
find_program(HOOKLINE_BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(architecture x86)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(architecture arm64)
else()
  message(FATAL_ERROR "The collector needs x86-64 or arm64; set HOOKLINE_BUILD_COLLECTOR=OFF")
endif()

# clang's BPF target does not know where the host keeps <asm/types.h>.
set(system_includes ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${libbpf_INCLUDE_DIRS})
list(TRANSFORM system_includes PREPEND -idirafter)
file(GLOB headers CONFIGURE_DEPENDS *.bpf.h include/hookline_bpf/*.h)

# bpftool's linker drops the DWARF, and keeps the BTF that the kernel needs.
add_custom_command(
  OUTPUT collector.skel.h
  BYPRODUCTS collector.debug.o collector.bpf.o
  COMMAND ${HOOKLINE_BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_${architecture}
          -Wall -Wextra -Wconversion $<$<BOOL:${HOOKLINE_WERROR}>:-Werror>
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
          -I${CMAKE_CURRENT_SOURCE_DIR}/include ${system_includes}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/collector.bpf.c -o collector.debug.o
  COMMAND ${HOOKLINE_BPFTOOL} gen object collector.bpf.o collector.debug.o
  COMMAND ${HOOKLINE_BPFTOOL} gen skeleton collector.bpf.o > collector.skel.h
  DEPENDS collector.bpf.c ${headers}
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(hookline_bpf_skeleton DEPENDS collector.skel.h)

add_library(hookline_bpf INTERFACE)
add_dependencies(hookline_bpf hookline_bpf_skeleton)
target_include_directories(hookline_bpf INTERFACE include)
target_include_directories(hookline_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hookline_bpf INTERFACE PkgConfig::libbpf)
