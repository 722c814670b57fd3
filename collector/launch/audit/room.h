/* Memory for a copy of an environment that is too large for a small thread's stack.
 *
 * After vfork, an exec that succeeds leaves no chance to free anything. So each thread keeps its
 * room, and uses it again. A child of vfork counts as the thread that waits for it. */
#pragma once

#include <stddef.h>

/* Room for that many pointers, until this thread's next call. Null if there is no memory. */
char** room_of_this_thread(size_t pointers);
