add_library(hookline_runtime_objects OBJECT
  src/dispatch.cpp
  src/intern.cpp
  src/modules.cpp
  src/readers.cpp
  src/registry.cpp)
hookline_warnings(hookline_runtime_objects)
target_include_directories(hookline_runtime_objects PRIVATE include)
target_link_libraries(hookline_runtime_objects PRIVATE hookline::probes)
set_target_properties(hookline_runtime_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)

function(hookline_runtime_library name kind)
  add_library(hookline_${name} ${kind} $<TARGET_OBJECTS:hookline_runtime_objects>)
  add_library(hookline::${name} ALIAS hookline_${name})
  set_target_properties(hookline_${name} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME hookline)
  target_include_directories(hookline_${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(hookline_${name} PUBLIC hookline::probes -pthread)
endfunction()

hookline_runtime_library(runtime STATIC)
# A library that is loaded later announces its hooks through this symbol.
target_link_options(hookline_runtime INTERFACE LINKER:--export-dynamic-symbol=hookline_module_loaded)

hookline_runtime_library(runtime_shared SHARED)
set_target_properties(hookline_runtime_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
target_link_options(hookline_runtime_shared PRIVATE LINKER:-z,nodelete)
