# The tests that need no privileges. Those that trace real processes are in e2e/, run by pytest.
find_package(GTest REQUIRED)
include(GoogleTest)

function(hookline_test name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -Wall -Wextra -O1)
  target_link_libraries(${name} PRIVATE GTest::gmock_main)
  gtest_discover_tests(${name} PROPERTIES TIMEOUT 120 DISCOVERY_MODE PRE_TEST)
endfunction()

add_library(test_plugin MODULE runtime/plugin.c)
target_link_libraries(test_plugin PRIVATE hookline::probes)
set_target_properties(test_plugin PROPERTIES C_VISIBILITY_PRESET hidden)

hookline_test(runtime_tests runtime/listen_test.cpp runtime/lifetime_test.cpp)
target_link_libraries(runtime_tests PRIVATE hookline::runtime ${CMAKE_DL_LIBS})
target_compile_definitions(runtime_tests PRIVATE PLUGIN_PATH="$<TARGET_FILE:test_plugin>")
add_dependencies(runtime_tests test_plugin)

if(HOOKLINE_BUILD_COLLECTOR)
  file(GLOB collector_tests CONFIGURE_DEPENDS collector/*.cpp)
  hookline_test(collector_tests ${collector_tests})
  target_link_libraries(collector_tests PRIVATE hookline_collector)
endif()
