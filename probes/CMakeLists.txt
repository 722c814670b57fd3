add_library(hookline_probes INTERFACE)
add_library(hookline::probes ALIAS hookline_probes)
set_target_properties(hookline_probes PROPERTIES EXPORT_NAME probes)
target_include_directories(hookline_probes INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A project in C alone has no C++ features to ask for.
target_compile_features(hookline_probes INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
