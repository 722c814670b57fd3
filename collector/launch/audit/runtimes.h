/* Gives a runtime what `run` wants it to have: its switch, or the Python bridge.
 *
 * A variable such as PYTHONPATH would be seen by every script and every child. So the environment
 * stays as it is, and the gift is made inside the one file that is the runtime, when it asks:
 *
 * - CPython's and Ruby's own calls of getenv get PYTHONPATH and RUBYOPT with one more item.
 * - HotSpot gets one more option in JNI_CreateJavaVM, which it does not echo.
 * - PHP gets the library of launch/php_probes.c, at the moment when it looks for its switch.
 *
 * Nothing is given unless its file can be read here, and the runtime can take it.
 *
 * .NET gets nothing, but waits before its first assembly, so that its stream of events can begin.
 */
#pragma once

#include "launch/audit/stand_ins.h"

extern const struct stand_in runtime_stand_ins[];

/* Reads HL_GIFTS_VARIABLE, before the program can write over it. */
void find_gifts(char** environment);

/* For each file as it is mapped. Returns whether it is a runtime for which there is a gift. */
bool note_runtime(const struct link_map* object);

/* For each file as it is closed. */
void forget_runtime(const struct link_map* object);
