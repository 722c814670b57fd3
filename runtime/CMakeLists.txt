file(GLOB sources CONFIGURE_DEPENDS src/*.cpp src/*/*.cpp)
add_library(hookline_runtime_objects OBJECT ${sources})
hookline_warnings(hookline_runtime_objects)
hookline_compile_by_folder(hookline_runtime_objects)
target_include_directories(hookline_runtime_objects PRIVATE include)
target_link_libraries(hookline_runtime_objects PRIVATE hookline::probes)
set_target_properties(hookline_runtime_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)

function(hookline_runtime_library name kind)
  add_library(hookline_${name} ${kind} $<TARGET_OBJECTS:hookline_runtime_objects>
              $<TARGET_OBJECTS:hookline_lane_objects>)
  hookline_offer(${name})
  set_target_properties(hookline_${name} PROPERTIES OUTPUT_NAME hookline)
  target_include_directories(hookline_${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(hookline_${name} PUBLIC hookline::probes -pthread ${CMAKE_DL_LIBS})
  target_compile_features(hookline_${name} INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
endfunction()

# A library that is loaded later announces its hooks through this symbol. Asking for it also links
# the registry into a program that never calls it, so that HOOKLINE_AGENTS works there.
hookline_runtime_library(runtime STATIC)
target_link_options(hookline_runtime INTERFACE
  LINKER:--undefined=hookline_module_loaded,--export-dynamic-symbol=hookline_module_loaded)
target_link_libraries(hookline_runtime INTERFACE $<$<LINK_LANGUAGE:C>:stdc++>)

hookline_runtime_library(runtime_shared SHARED)
set_target_properties(hookline_runtime_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
target_link_options(hookline_runtime_shared
  PRIVATE LINKER:-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hookline.map
  INTERFACE LINKER:--no-as-needed)

# Its users bring their own GoogleTest, so that nobody else needs one.
add_library(hookline_testing INTERFACE)
hookline_offer(testing)
target_link_libraries(hookline_testing INTERFACE hookline::runtime $<TARGET_NAME_IF_EXISTS:GTest::gmock>)

function(hookline_agent name)
  add_library(hookline_${name} MODULE ${ARGN})
  hookline_warnings(hookline_${name})
  target_compile_definitions(hookline_${name} PRIVATE HOOKLINE_AGENT_NAME="hookline-${name}")
  target_link_libraries(hookline_${name} PRIVATE hookline::runtime)
  set_target_properties(hookline_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME hookline-${name} CXX_VISIBILITY_PRESET hidden)
endfunction()

hookline_agent(log agents/log.cpp)

# A tool has fork handlers, which another thread may be running when it is closed.
function(hookline_tool name)
  hookline_agent(${name} ${ARGN} agents/common/tool.cpp)
  target_link_options(hookline_${name} PRIVATE LINKER:-z,nodelete)
endfunction()

hookline_tool(coverage agents/coverage/coverage.cpp agents/coverage/lcov.cpp agents/coverage/report_file.cpp)
hookline_tool(tracepoint agents/tracepoint/tracepoint.cpp)
