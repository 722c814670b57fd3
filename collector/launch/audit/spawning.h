/* Stand-ins for libc's ways of making a process and of executing a program. A forked child waits
 * for its probes, and a program gets the audit library only if it can load it. */
#pragma once

#include "launch/audit/stand_ins.h"

extern const struct stand_in spawning_stand_ins[];

/* Once libc is relocated. */
void find_environment(const struct link_map* libc);
