// Fires 1,000 ticks from each of its own places, and 1,000 from each module that it is given.
#include <dlfcn.h>
#include <hookline/registry.h>

#include <cstdio>

#include "tick.h"

int main([[maybe_unused]] int count, [[maybe_unused]] char** words) {
  long heard = 0;
  const auto binding = hookline::listen<tick>([&](const tick&) { ++heard; });
#ifdef WITH_MODULES
  void* plugin = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
  const auto fire_from_plugin = reinterpret_cast<void (*)()>(dlsym(plugin, "fire_from_module"));
#endif
  for (int round = 0; round < 1000; ++round) {
    HOOKLINE_FIRE(tick, "main");
    fire_inline();
    fire_from_other_file();
    fire_from_c();
#ifdef WITH_MODULES
    fire_from_module();
    fire_from_plugin();
#endif
  }
  HOOKLINE_FIRE(twin_a);
  for (int round = 0; round < 2; ++round) HOOKLINE_FIRE(twin_b);
  std::printf("heard: %ld\n", heard);
}
