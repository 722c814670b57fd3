/* One hook, for every file and module of the build cases. */
#pragma once

#include <hookline/hook.h>

HOOKLINE_HOOK(build, tick, (hookline_str, origin));

/* These two have identical code, which invites the linker to fold them. */
HOOKLINE_HOOK(build, twin_a);
HOOKLINE_HOOK(build, twin_b);

#ifdef __cplusplus
inline void fire_inline() { HOOKLINE_FIRE(build_tick, "inline"); }
extern "C" {
#endif

void fire_from_c(void);
void fire_from_other_file(void);
__attribute__((visibility("default"))) void fire_from_module(void);

#ifdef __cplusplus
}
#endif
