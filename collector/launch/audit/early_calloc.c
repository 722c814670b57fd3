#include "launch/audit/early_calloc.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static void* (*real_calloc)(size_t, size_t);
static bool is_early = true;

static void* loaders_calloc(size_t count, size_t size) {
  static _Alignas(max_align_t) char table[768]; /* less than anything that dlopen asks for first */
  const bool is_table = is_early && count * size <= sizeof table;
  if (is_early) end_early_calloc();
  return is_table ? table : real_calloc(count, size);
}

void* wrap_loaders_calloc(void* programs_calloc) {
  if (real_calloc != NULL) return programs_calloc; /* the loader asks first, and only once */
  real_calloc = (void* (*)(size_t, size_t))(uintptr_t)programs_calloc;
  return (void*)(uintptr_t)loaders_calloc;
}

void end_early_calloc(void) { is_early = false; }
