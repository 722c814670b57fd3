add_executable(shop shop/shop.cpp)
target_link_libraries(shop PRIVATE hookline::runtime)
hookline_warnings(shop)

add_executable(tiny_vm tiny_vm/tiny_vm.c)
target_link_libraries(tiny_vm PRIVATE hookline::probes)
hookline_warnings(tiny_vm)

# The same source. Linking the runtime library is all that the fast lane needs.
add_executable(fast_vm tiny_vm/tiny_vm.c)
target_link_libraries(fast_vm PRIVATE hookline::runtime)

add_executable(c_runtime c_runtime/c_runtime.c)
target_link_libraries(c_runtime PRIVATE hookline::runtime)
hookline_warnings(c_runtime)

add_library(gc_budget MODULE agent/gc_budget.c)
target_link_libraries(gc_budget PRIVATE hookline::runtime_shared)
set_target_properties(gc_budget PROPERTIES PREFIX "")
hookline_warnings(gc_budget)

add_executable(sapling sapling/main.cpp sapling/parser.cpp sapling/report.cpp
                       sapling/interpreter.cpp sapling/explain.cpp)
target_link_libraries(sapling PRIVATE hookline::runtime)
hookline_warnings(sapling)

find_library(BOEHM_LIBRARY gc)
find_path(BOEHM_INCLUDE_DIR gc/gc.h)
if(BOEHM_LIBRARY AND BOEHM_INCLUDE_DIR)
  add_executable(boehm_churn boehm/boehm_churn.c)
  target_include_directories(boehm_churn SYSTEM PRIVATE ${BOEHM_INCLUDE_DIR})
  target_link_libraries(boehm_churn PRIVATE hookline::runtime ${BOEHM_LIBRARY})
  hookline_warnings(boehm_churn)
endif()

# recorder/heap_test.cpp needs GoogleTest, so it is built with the tests.
