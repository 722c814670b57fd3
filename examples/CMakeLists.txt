add_executable(shop shop/shop.cpp)
target_link_libraries(shop PRIVATE hookline::runtime)
hookline_warnings(shop)

add_executable(tiny_vm tiny_vm/tiny_vm.c)
target_link_libraries(tiny_vm PRIVATE hookline::probes)
hookline_warnings(tiny_vm)
