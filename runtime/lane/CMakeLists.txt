# The registry is built on the objects. hookline::lane is the same code without a registry.
add_library(hookline_lane_objects OBJECT EXCLUDE_FROM_ALL lane.c)
add_library(hookline_lane STATIC alone.c)
hookline_offer(lane)
set_target_properties(hookline_lane PROPERTIES OUTPUT_NAME hookline-lane)
foreach(target hookline_lane_objects hookline_lane)
  hookline_warnings(${target})
  target_include_directories(${target} PRIVATE ../include)
  target_link_libraries(${target} PUBLIC hookline::probes)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()

# Modules announce their hooks through a weak reference to this symbol, which links nothing by
# itself. Exporting it lets plugins count in the program's lane.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(hookline_lane INTERFACE
    LINKER:--undefined=hookline_module_loaded,--export-dynamic-symbol=hookline_module_loaded)
  target_link_libraries(hookline_lane INTERFACE -pthread)
endif()
