# A toolchain file: builds for arm64 with Debian's g++-aarch64-linux-gnu.
#
#   cmake -S . -B build/arm64 --toolchain cmake/arm64.cmake -DCMAKE_SYSROOT=FOLDER
#
# FOLDER holds Debian's arm64 packages, unpacked; scripts/test-arm64 makes one. The libraries alone
# (-DHOOKLINE_BUILD_COLLECTOR=OFF) need none.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

if(CMAKE_SYSROOT)
  set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
  set(ENV{PKG_CONFIG_LIBDIR}
      ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)
  set(arm64_libraries ${CMAKE_SYSROOT})
else()
  set(arm64_libraries /usr/aarch64-linux-gnu)
  set(CMAKE_FIND_ROOT_PATH ${arm64_libraries})
endif()

find_program(HOOKLINE_QEMU qemu-aarch64)
if(HOOKLINE_QEMU)
  set(CMAKE_CROSSCOMPILING_EMULATOR ${HOOKLINE_QEMU} -L ${arm64_libraries})
endif()
