/* An allocator to preload, which says at the end what it found in the environment when it was first
 * called. jemalloc reads MALLOC_CONF in that way. With -DPER_THREAD it counts its calls in TLS, as
 * a heap profiler does. */
#include <stdio.h>
#include <stdlib.h>

void* libc_malloc(size_t) __asm__("__libc_malloc");
void* libc_calloc(size_t, size_t) __asm__("__libc_calloc");

#ifdef PER_THREAD
static __thread volatile long calls;
#else
static long calls;
#endif
static const char* setting;

static void count(void) {
  if (calls++ == 0) setting = getenv("ALLOCATOR_SETTING");
}

void* malloc(size_t size) {
  count();
  return libc_malloc(size);
}

void* calloc(size_t nmemb, size_t size) {
  count();
  return libc_calloc(nmemb, size);
}

__attribute__((destructor)) static void tell(void) {
  dprintf(1, "setting: %s\n", setting != NULL ? setting : "none");
}
