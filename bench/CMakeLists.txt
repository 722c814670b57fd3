find_package(benchmark REQUIRED)

add_executable(bench_hook hook.cpp)
target_link_libraries(bench_hook PRIVATE hookline::probes benchmark::benchmark_main)

find_package(Boost REQUIRED)
add_executable(bench_registry registry.cpp)
target_link_libraries(bench_registry PRIVATE hookline::runtime Boost::headers benchmark::benchmark_main)

add_executable(bench_target target.cpp)
target_link_libraries(bench_target PRIVATE hookline::probes)

add_executable(bench_evidence evidence.cpp)
target_link_libraries(bench_evidence PRIVATE hookline::probes -pthread)

add_executable(bench_empty_probe empty_probe.cpp)
target_link_libraries(bench_empty_probe PRIVATE hookline_collector)

add_executable(bench_code code.cpp)
target_link_libraries(bench_code PRIVATE hookline::runtime)

add_executable(bench_calls calls.cpp)
target_compile_definitions(bench_calls PRIVATE HOOKLINE_IMPLEMENTATION)
target_link_libraries(bench_calls PRIVATE hookline::probes)

add_executable(bench_calls_with_library calls.cpp)
target_link_libraries(bench_calls_with_library PRIVATE hookline::lane)

add_executable(bench_calls_without_hooks calls.cpp)
target_compile_definitions(bench_calls_without_hooks PRIVATE HOOKLINE_DISABLE)
target_link_libraries(bench_calls_without_hooks PRIVATE hookline::probes)

find_package(PkgConfig REQUIRED)
pkg_check_modules(lttng IMPORTED_TARGET lttng-ust)
if(lttng_FOUND)
  add_executable(bench_calls_lttng calls.cpp)
  target_compile_definitions(bench_calls_lttng PRIVATE WITH_LTTNG)
  target_include_directories(bench_calls_lttng PRIVATE .)
  target_link_libraries(bench_calls_lttng PRIVATE hookline::probes PkgConfig::lttng)
endif()

foreach(target bench_code bench_calls bench_hook bench_registry bench_target bench_empty_probe)
  hookline_warnings(${target})
endforeach()

# Without this, a loop's place in its cache line decides a result of a few cycles.
foreach(target bench_hook bench_registry bench_code)
  target_compile_options(${target} PRIVATE -falign-functions=64 -falign-loops=64)
endforeach()
# gcc enters the listeners' loop in its middle, and then counts the loop's top as a jump's target.
target_compile_options(bench_registry PRIVATE $<$<CXX_COMPILER_ID:GNU>:-falign-jumps=64>)

add_executable(bench_newcomer newcomer.c)
add_library(bench_newcomer_library MODULE newcomer.c)
add_dependencies(bench_newcomer bench_newcomer_library)
foreach(target bench_newcomer bench_newcomer_library)
  target_link_libraries(${target} PRIVATE hookline::probes ${CMAKE_DL_LIBS})
endforeach()

add_executable(bench_growth growth.c)
add_executable(bench_growth_in_lane growth.c)
target_link_libraries(bench_growth PRIVATE hookline::probes)
target_link_libraries(bench_growth_in_lane PRIVATE hookline::runtime)
