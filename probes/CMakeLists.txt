add_library(hookline_probes INTERFACE)
hookline_offer(probes)
target_include_directories(hookline_probes INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# C++14 is enough, but std::string_view is the usual string, so a target that has not chosen a
# standard gets C++17. A project in C alone has no C++ features to ask for.
set(standard $<IF:$<BOOL:$<TARGET_PROPERTY:CXX_STANDARD>>,cxx_std_14,cxx_std_17>)
target_compile_features(hookline_probes INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:${standard}>)
