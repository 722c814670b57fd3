# What `cpack` builds: Debian packages, and a tarball whose command brings its libraries. The files
# in packages/ run only under cpack, on Debian, where dpkg knows each library's package and licence.
if(NOT PROJECT_IS_TOP_LEVEL OR NOT TARGET hookline_usage OR CMAKE_CROSSCOMPILING)
  return()
endif()

# The command opens these by name when a feature needs them, so no tool finds them in its file.
set(CPACK_HOOKLINE_OPENED_LIBRARIES libmicrohttpd.so.12 libcurl.so.4 libncursesw.so.6 libcapstone.so.4 liblzma.so.5)
set(opened_packages "libmicrohttpd12 (>= 0.9.74), libcurl4 (>= 7.66) | libcurl3-gnutls (>= 7.66), libncursesw6")
string(APPEND opened_packages ", libcapstone4, liblzma5")

# The tarball's command. Unlike RUNPATH, RPATH also holds for the libraries' own dependencies.
set(CPACK_HOOKLINE_BUNDLE_DIR ${CMAKE_INSTALL_LIBDIR}/hookline/bundled)
file(RELATIVE_PATH to_bundle /${CMAKE_INSTALL_BINDIR} /${CPACK_HOOKLINE_BUNDLE_DIR})
add_executable(hookline_bundled_command $<TARGET_OBJECTS:hookline_command>)
target_link_libraries(hookline_bundled_command PRIVATE hookline_collector)
target_link_options(hookline_bundled_command PRIVATE LINKER:--disable-new-dtags)
set_target_properties(hookline_bundled_command PROPERTIES
  OUTPUT_NAME hookline
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bundled
  LINKER_LANGUAGE CXX
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH $ORIGIN/${to_bundle})
install(TARGETS hookline_bundled_command RUNTIME COMPONENT bundled_command EXCLUDE_FROM_ALL)

# Debian's places do not depend on how this build was configured, so one build makes both kinds.
function(hookline_install_for_debian)
  set(CMAKE_INSTALL_LIBDIR lib/${CMAKE_LIBRARY_ARCHITECTURE})
  set(HOOKLINE_PYTHON_INSTALL_DIR lib/python3/dist-packages)
  set(HOOKLINE_ZSH_COMPLETION_DIR share/zsh/vendor-completions)
  hookline_install(debian_ EXCLUDE_FROM_ALL)
endfunction()
hookline_install_for_debian()

# A package is a group of components. EMBEDS names the Debian packages whose code is compiled into
# it, for their notices. dpkg-shlibdeps adds the libraries that it links to DEPENDS.
macro(hookline_debian_package name)
  cmake_parse_arguments(package "" "SECTION;DEPENDS;RECOMMENDS;SUGGESTS" "COMPONENTS;EMBEDS;DESCRIPTION" ${ARGN})
  string(TOUPPER ${name} group)
  foreach(component IN LISTS package_COMPONENTS)
    list(APPEND CPACK_HOOKLINE_DEBIAN_COMPONENTS debian_${component})
    string(TOUPPER ${component} component)
    set(CPACK_COMPONENT_DEBIAN_${component}_GROUP ${name})
  endforeach()
  foreach(field SECTION DEPENDS RECOMMENDS SUGGESTS)
    set(CPACK_DEBIAN_${group}_PACKAGE_${field} ${package_${field}})
  endforeach()
  set(CPACK_DEBIAN_${group}_PACKAGE_NAME ${name})
  list(JOIN package_DESCRIPTION "\n" CPACK_DEBIAN_${group}_DESCRIPTION)
  list(APPEND CPACK_HOOKLINE_PACKAGES ${name})
  set(CPACK_HOOKLINE_${name}_EMBEDS ${package_EMBEDS})
endmacro()

hookline_debian_package(hookline COMPONENTS command usage SECTION admin
  DEPENDS ${opened_packages} RECOMMENDS ca-certificates SUGGESTS "bpftrace, python3-hookline"
  EMBEDS libjs-chart.js libbpf-dev libcli11-dev libfmt-dev libprotozero-dev libtomlplusplus-dev
         nlohmann-json3-dev
  DESCRIPTION "counts and times what language runtimes do"
    "The hookline command reads collections, class loads, exceptions and calls from"
    "unmodified HotSpot, CPython, Ruby, PHP, Go, Node.js and .NET, and from programs"
    "with hooks of their own. It prints reports, and feeds Prometheus and"
    "OpenTelemetry.")

get_target_property(abi hookline_runtime_shared SOVERSION)
hookline_debian_package(libhookline${abi} COMPONENTS library SECTION libs
  DESCRIPTION "hooks for language runtimes - shared library"
    "The registry of hooks and listeners, code instrumentation and the fast lane.")
set(control ${PROJECT_BINARY_DIR}/debian)
file(WRITE ${control}/shlibs "libhookline ${abi} libhookline${abi} (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_LIBHOOKLINE${abi}_PACKAGE_CONTROL_EXTRA ${control}/shlibs)

hookline_debian_package(libhookline-dev COMPONENTS development SECTION libdevel
  DEPENDS "libhookline${abi} (= ${PROJECT_VERSION}), libstdc++-12-dev | libstdc++-dev" SUGGESTS hookline
  DESCRIPTION "hooks for language runtimes - development files"
    "The headers for C and C++, the static libraries, and the files for CMake and"
    "pkg-config. A hook is a USDT probe, and a typed event inside the process.")

if(TARGET hookline_python)
  string(REGEX MATCH "[0-9]+$" minor ${python_bridge_version})
  math(EXPR next_minor "${minor} + 1")
  hookline_debian_package(python3-hookline COMPONENTS python SECTION python
    DEPENDS "python3 (>= 3.${minor}~), python3 (<< 3.${next_minor})" SUGGESTS hookline
    DESCRIPTION "hooks for language runtimes - bridge from CPython"
      "After \"import hookline\", the hookline command can attach to a Python program"
      "and count its calls.")
endif()
if(TARGET hookline_lua)
  hookline_debian_package(hookline-lua COMPONENTS lua SECTION interpreters
    RECOMMENDS hookline EMBEDS liblua5.4-dev
    DESCRIPTION "hooks for language runtimes - host for Lua 5.4"
      "It runs ordinary Lua scripts, and reports their collections, loads, calls and"
      "lines through hookline's hooks.")
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME hookline-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The hookline authors" CACHE STRING "The Maintainer of the Debian packages")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/packages/Generator.cmake)
set(CPACK_HOOKLINE_SOURCE_DIR ${PROJECT_SOURCE_DIR})
set(CPACK_HOOKLINE_BINARY_DIR ${PROJECT_BINARY_DIR})
set(CPACK_HOOKLINE_CHART_JS ${HOOKLINE_CHART_JS})
set(CPACK_HOOKLINE_COMPILER ${CMAKE_CXX_COMPILER})
set(CPACK_HOOKLINE_BINDIR ${CMAKE_INSTALL_BINDIR})
set(CPACK_HOOKLINE_DOCDIR ${CMAKE_INSTALL_DOCDIR})
include(CPack)
