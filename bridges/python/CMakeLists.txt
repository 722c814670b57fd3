# The system's Python comes before one that a version manager has put on PATH. To build for
# another, set Python3_EXECUTABLE.
if(NOT DEFINED Python3_EXECUTABLE AND NOT DEFINED Python3_ROOT_DIR)
  if(CMAKE_CROSSCOMPILING)
    return()
  elseif(EXISTS /usr/bin/python3)
    set(Python3_EXECUTABLE /usr/bin/python3)
  endif()
endif()
# In a cross build that is a script which emulates the target's. FindPython3 then asks it too little.
function(hookline_ask_python variable question)
  execute_process(COMMAND ${Python3_EXECUTABLE} -I -c "import sysconfig; print(sysconfig.${question})"
                  OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()
if(CMAKE_CROSSCOMPILING AND Python3_EXECUTABLE AND NOT DEFINED Python3_INCLUDE_DIR)
  hookline_ask_python(Python3_INCLUDE_DIR "get_path('include')")
endif()
find_package(Python3 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(CMAKE_CROSSCOMPILING AND Python3_FOUND AND NOT Python3_SOABI)
  hookline_ask_python(Python3_SOABI "get_config_var('SOABI')")
endif()
if(NOT Python3_FOUND OR NOT Python3_SOABI MATCHES "^cpython-[0-9]+-")
  message(STATUS "Leaving out the Python bridge: it needs the headers of a release build of "
                 "CPython 3.11 or later that has the GIL (python3-dev)")
  return()
endif()
set(version ${Python3_VERSION_MAJOR}.${Python3_VERSION_MINOR})

file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
Python3_add_library(hookline_python MODULE WITH_SOABI ${sources})
hookline_warnings(hookline_python)
set_target_properties(hookline_python PROPERTIES
  OUTPUT_NAME hookline
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/module
  C_VISIBILITY_PRESET hidden
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(hookline_python PRIVATE hookline::runtime)
# It shares nothing with the rest of the process: the runtime and its lane are its own, and the
# program's other extensions still get the libstdc++ that they would get without it.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ HOOKLINE_HAS_STATIC_LIBSTDCXX)
target_link_options(hookline_python PRIVATE
  $<$<BOOL:${HOOKLINE_HAS_STATIC_LIBSTDCXX}>:-static-libstdc++> $<$<CONFIG:Release>:-s>
  LINKER:--exclude-libs=ALL,--gc-sections,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# A command that runs as another user cannot cache the compiled loader, so it comes compiled.
set(loader ${CMAKE_CURRENT_SOURCE_DIR}/sitecustomize.py)
set(compiled_loader
  ${CMAKE_CURRENT_BINARY_DIR}/sitecustomize.cpython-${Python3_VERSION_MAJOR}${Python3_VERSION_MINOR}.pyc)
add_custom_command(
  OUTPUT ${compiled_loader}
  COMMAND Python3::Interpreter -I -c
          "import py_compile as c, sys; c.compile(*sys.argv[1:], True, 2, c.PycInvalidationMode.UNCHECKED_HASH)"
          ${loader} ${compiled_loader} sitecustomize.py
  DEPENDS ${loader}
  VERBATIM)
add_custom_target(hookline_python_loader DEPENDS ${compiled_loader})
add_dependencies(hookline_python_loader hookline_python)

cmake_path(GET Python3_SITEARCH FILENAME packages) # Debian's is dist-packages
set(HOOKLINE_PYTHON_INSTALL_DIR lib/python${version}/${packages} CACHE STRING
    "Where the Python module is installed, under the prefix")
set(python_bridge_version ${version} PARENT_SCOPE)
set(python_bridge_files $<TARGET_FILE:hookline_python> ${loader} ${compiled_loader} PARENT_SCOPE)
