# Makes a target of each folder of the collector, and keeps the folders in layers.
#
# A folder's CMakeLists.txt calls hookline_folder(USES ...) with the folders that it may include.
# It may also include whatever those use. Configuring fails on a cycle, and building fails on an
# include that is not allowed; for that check this file runs as a script.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.21)
  foreach(file IN LISTS FILES)
    file(STRINGS ${file} includes REGEX "^#include \".+/")
    foreach(line IN LISTS includes)
      string(REGEX REPLACE "^#include \"(.+)/[^/]+\".*" "\\1" used "${line}")
      if(NOT used IN_LIST ALLOWED)
        message(FATAL_ERROR "${file} includes a file of ${used}/. Add that folder to USES in the "
                            "CMakeLists.txt beside it, or move the code to a folder that both may use.")
      endif()
    endforeach()
  endforeach()
  file(TOUCH ${STAMP})
  return()
endif()

# Sets `folder` to the target's name. A name after USES may end in /*, for all that are beneath it.
function(hookline_folder)
  cmake_parse_arguments(PARSE_ARGV 0 given "" "" USES)
  file(RELATIVE_PATH path ${collector_root} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE / _ target collector_${path})
  set(folder ${target} PARENT_SCOPE)

  set(uses "")
  foreach(pattern IN LISTS given_USES)
    string(REPLACE * .+ expression ${pattern})
    set(matches ${collector_folders})
    list(FILTER matches INCLUDE REGEX "^${expression}$")
    if(NOT matches)
      message(FATAL_ERROR "collector/${path} uses ${pattern}, which is no folder of the collector")
    endif()
    list(APPEND uses ${matches})
  endforeach()
  set_property(GLOBAL PROPERTY uses_of_${path} ${uses})

  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT sources)
    add_library(${target} INTERFACE)
    return()
  endif()
  add_library(${target} OBJECT ${sources})
  hookline_warnings(${target})
  hookline_compile_by_folder(${target})
  target_link_libraries(${target} PRIVATE collector_libraries)
  target_sources(hookline_collector PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# Call it when every folder has been added.
function(hookline_check_folders)
  foreach(path IN LISTS collector_folders)
    set(allowed "")
    get_property(next GLOBAL PROPERTY uses_of_${path})
    while(next)
      list(POP_FRONT next used)
      if(used STREQUAL path)
        message(FATAL_ERROR "collector/${path} uses itself, by way of other folders; break that cycle")
      elseif(NOT used IN_LIST allowed)
        list(APPEND allowed ${used})
        get_property(more GLOBAL PROPERTY uses_of_${used})
        list(APPEND next ${more})
      endif()
    endwhile()

    string(REPLACE / _ target collector_${path})
    set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${path}/includes.checked)
    file(GLOB files CONFIGURE_DEPENDS ${path}/*.h ${path}/*.c ${path}/*.cpp)
    add_custom_command(
      OUTPUT ${stamp}
      COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${path};${allowed}" -DSTAMP=${stamp}
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${files} ${path}/CMakeLists.txt
      COMMENT ""
      VERBATIM)
    target_sources(hookline_collector PRIVATE ${stamp})
  endforeach()
endfunction()
