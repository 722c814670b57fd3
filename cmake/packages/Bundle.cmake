# The tarball is what `cmake --install` gives, with a command that brings every library that it
# loads. glibc stays the system's: it must match the loader, and the modules that look up users and hosts.
cmake_policy(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/Copyright.cmake)

set(stage ${CPACK_TEMPORARY_DIRECTORY})
set(bundle ${stage}/${CPACK_HOOKLINE_BUNDLE_DIR})
set(docs ${stage}/${CPACK_HOOKLINE_DOCDIR})

function(output_of result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

set(command ${stage}/${CPACK_HOOKLINE_BINDIR}/hookline)
file(REMOVE ${command})
output_of(unused ${CMAKE_COMMAND} --install ${CPACK_HOOKLINE_BINARY_DIR} --component bundled_command
          --prefix ${stage} --strip)

foreach(name IN LISTS CPACK_HOOKLINE_OPENED_LIBRARIES)
  output_of(path ${CPACK_HOOKLINE_COMPILER} -print-file-name=${name})
  if(NOT EXISTS ${path})
    message(FATAL_ERROR "Cannot bundle ${name}: it is not installed. scripts/package installs it.")
  endif()
  cmake_path(NORMAL_PATH path)
  list(APPEND opened ${path})
endforeach()
set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
set(CMAKE_GET_RUNTIME_DEPENDENCIES_TOOL objdump)
set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND ${CPACK_OBJDUMP_EXECUTABLE})
file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR linked
     EXECUTABLES ${command} MODULES ${opened}
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so")

file(MAKE_DIRECTORY ${bundle})
foreach(library IN LISTS opened linked)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real)
  file(COPY_FILE ${real} ${bundle}/${name})
  # dpkg has a library under /lib or under /usr/lib, which are one folder.
  string(REGEX REPLACE "^/usr" "" pattern ${real})
  list(APPEND patterns *${pattern})
endforeach()

output_of(owners dpkg-query --search ${patterns})
string(REGEX REPLACE ": /[^\n]*\n?" ";" owners "${owners}")
list(REMOVE_ITEM owners "")
list(REMOVE_DUPLICATES owners)
output_of(sources dpkg-query --show [[--showformat=${Package} ${source:Package}=${source:Version}\n]] ${owners})
file(WRITE ${docs}/bundled/README
  "The libraries in ${CPACK_HOOKLINE_BUNDLE_DIR} are unchanged copies from these Debian packages.\n"
  "Each one's notice is in this folder. `apt-get source` with the second word fetches its source.\n\n"
  "${sources}\n")
foreach(owner IN LISTS owners)
  string(REGEX REPLACE ":.*" "" package ${owner})
  read_debian_copyright(${package} notice)
  file(WRITE ${docs}/bundled/${package}.copyright "${notice}")
endforeach()
file(COPY /usr/share/common-licenses DESTINATION ${docs}/bundled) # the notices refer to these

foreach(package IN LISTS CPACK_HOOKLINE_PACKAGES)
  list(APPEND embedded ${CPACK_HOOKLINE_${package}_EMBEDS})
endforeach()
write_copyright(${docs}/copyright ${embedded})
execute_process(COMMAND chmod -R u=rwX,go=rX ${stage} COMMAND_ERROR_IS_FATAL ANY)
