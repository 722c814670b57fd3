#include "tick.h"

void fire_from_c(void) { HOOKLINE_FIRE(build_tick, hookline_str_of("c")); }
