/* A header-only module in C, which the tests load and unload. */
#include "hooks.h"

#define EXPORT __attribute__((visibility("default")))

HOOKLINE_HOOK(plugin, loaded, (float, version));

/* The tests declare this name with other fields. */
HOOKLINE_HOOK(test, disputed, (const char*, text));

__attribute__((constructor)) static void on_load(void) {
  HOOKLINE_FIRE(test_tick, 100);
  HOOKLINE_FIRE(plugin_loaded, 1.5F);
}

__attribute__((destructor)) static void on_unload(void) { HOOKLINE_FIRE(test_tick, -100); }

EXPORT int plugin_greet(void) {
  int reply = 0;
  HOOKLINE_FIRE(test_greeting, hookline_str_n("hello there", 5), -3, &reply);
  HOOKLINE_FIRE(test_disputed, "text");
  return reply;
}
