# Most of a file's time goes on the standard headers, so each folder is compiled as one unit. Names
# in anonymous namespaces must therefore differ within a folder.
function(hookline_compile_by_folder target)
  if(NOT HOOKLINE_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()
