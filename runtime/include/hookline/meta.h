/* The hooks that the registry itself fires. They are probes and events like any others. */
#ifndef HOOKLINE_META_H
#define HOOKLINE_META_H

#include <hookline/hook.h>

#ifdef __cplusplus
namespace hookline {
namespace meta {
#endif

/* A listener was really added or removed. `target` is its hook's path, or its first name. */
HOOKLINE_HOOK(registry, listeners_changed, hot, (const char*, target), (uint64_t, binding),
              (uint32_t, agent), (bool, added));

/* A timed call took longer than the threshold. `source` is the file and line that added it. */
HOOKLINE_HOOK(registry, slow_listener, (const char*, hook), (const char*, source),
              (uint64_t, binding), (uint32_t, agent), (hookline_amount, nanoseconds));

/* The answer of hookline_wants_code_events changed. */
HOOKLINE_HOOK(registry, code_interest_changed, hot, (bool, wanted));

HOOKLINE_HOOK(registry, library_loaded, hot, (const char*, path));

#ifdef __cplusplus
}  // namespace meta
}  // namespace hookline

using hookline::meta::registry_code_interest_changed;
using hookline::meta::registry_library_loaded;
using hookline::meta::registry_listeners_changed;
using hookline::meta::registry_slow_listener;
#endif

#endif
