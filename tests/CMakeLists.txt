# The tests that need no privileges. Those that trace real processes are in e2e/, run by pytest.
find_package(GTest REQUIRED)
include(GoogleTest)

function(hookline_test name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -O1)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${HOOKLINE_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 6)
  target_link_libraries(${name} PRIVATE GTest::gmock_main)
  gtest_discover_tests(${name} PROPERTIES TIMEOUT 120 DISCOVERY_MODE PRE_TEST)
endfunction()

add_library(test_plugin MODULE runtime/plugin.c)
target_link_libraries(test_plugin PRIVATE hookline::probes)
set_target_properties(test_plugin PROPERTIES C_VISIBILITY_PRESET hidden)

add_library(test_foreign_agent MODULE runtime/foreign_agent.c)

# Its copy of the library is hidden, so only the election can make the two share a registry.
add_library(test_agent MODULE runtime/agent.c)
target_link_libraries(test_agent PRIVATE hookline::runtime)
target_link_options(test_agent PRIVATE LINKER:--exclude-libs,ALL)

file(GLOB runtime_tests CONFIGURE_DEPENDS runtime/*_test.cpp)
list(FILTER runtime_tests EXCLUDE REGEX allocation_test)
hookline_test(runtime_tests ${runtime_tests} ${PROJECT_SOURCE_DIR}/examples/recorder/heap_test.cpp)
set_property(SOURCE ${PROJECT_SOURCE_DIR}/examples/recorder/heap_test.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(runtime_tests PRIVATE hookline::testing)
target_compile_definitions(runtime_tests PRIVATE
  PLUGIN_PATH="$<TARGET_FILE:test_plugin>"
  AGENT_PATH="$<TARGET_FILE:test_agent>"
  FOREIGN_AGENT_PATH="$<TARGET_FILE:test_foreign_agent>")
add_dependencies(runtime_tests test_plugin test_agent test_foreign_agent)

hookline_test(allocation_tests runtime/allocation_test.cpp)
target_link_libraries(allocation_tests PRIVATE hookline::testing)
# g++ takes the replaced operator delete's free() for a mismatch.
target_compile_options(allocation_tests PRIVATE -Wno-mismatched-new-delete)

if(HOOKLINE_BUILD_COLLECTOR)
  file(GLOB_RECURSE collector_tests CONFIGURE_DEPENDS collector/*.cpp)
  hookline_test(collector_tests ${collector_tests})
  target_compile_options(collector_tests PRIVATE -O0)
  target_include_directories(collector_tests PRIVATE collector)
  target_compile_definitions(collector_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
  target_link_libraries(collector_tests PRIVATE hookline_collector)

  # Only for the linter's sake. fuzz/CMakeLists.txt builds them.
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.cpp)
  add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ${fuzzers})
  target_link_libraries(fuzzers PRIVATE hookline_collector)
endif()
