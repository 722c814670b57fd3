/* What the process was started with, and the way to start it once more before any of it has run. */
#pragma once

#include <stddef.h>

extern char** start_words;
extern char** start_environment;

unsigned long auxiliary_value(unsigned long type);

/* These return only if they fail. */
void execute_again(char* const* environment);
void execute_without_library(void);
