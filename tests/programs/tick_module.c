#include "tick.h"

#ifndef ORIGIN
#define ORIGIN "module"
#endif

void fire_from_module(void) { HOOKLINE_FIRE(build_tick, hookline_str_of(ORIGIN)); }

bool module_is_traced(void) { return HOOKLINE_ENABLED(build_tick); }
