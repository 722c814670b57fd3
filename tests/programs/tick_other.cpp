#include "tick.h"

HOOKLINE_HOOK(build, in_dead_code);

void never_called() { HOOKLINE_FIRE(in_dead_code); }

void fire_from_other_file() { fire_inline(); }
