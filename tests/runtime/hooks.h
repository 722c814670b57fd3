/* Shared by the C++ tests and the C plugin. */
#pragma once

#include <hookline/hook.h>

HOOKLINE_HOOK(test, tick, (int, number));
HOOKLINE_HOOK(test, greeting, (hookline_str, text), (int8_t, mood), (int, reply, result));
HOOKLINE_SPAN(test, job, (const char*, title), (hookline_amount, bytes, at_end));
