/* Obeys its arguments and then lines of input, and answers each with how often it has fired, and
 * whether its hook is on.
 *
 *   NUMBER     fires so often
 *   exec       runs itself again, with the same arguments
 *   elsewhere  calls a copy of a function that has a probe
 *   libc       moves the C library's code
 *   libm       loads that library, if there is MOVED_BY_DLOPEN
 *   load       loads the library MOVED_BY_DLOPEN, and unloads it again
 *   any other  moves its code in that way: by code_mover.c, or else by itself
 */
#include <hookline/hook.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

HOOKLINE_HOOK(app, tick);

static long fired;

/* It refers to nothing outside itself, so it runs anywhere. Its probe has no semaphore. */
__attribute__((noinline)) static long add_one(long number) {
  STAP_PROBE(app, plain);
  return number + 1;
}

#ifdef MOVED_BY_LIBRARY
void move_code(const char* way, uintptr_t inside);
#elif defined MOVED_BY_DLOPEN
#include <dlfcn.h>

static void move_code(const char* way, uintptr_t inside) {
  const int is_libm = strcmp(way, "libm") == 0;
  void* library = dlopen(is_libm ? "libm.so.6" : MOVED_BY_DLOPEN, RTLD_NOW);
  if (library == NULL) abort();
  if (is_libm || strcmp(way, "load") == 0)
    dlclose(library);
  else
    ((void (*)(const char*, uintptr_t))dlsym(library, "move_code"))(way, inside);
}
#elif defined NEVER_MOVED
#define move_code(way, inside) abort()
#else
#include "moving_code.h"

static void move_code(const char* way, uintptr_t inside) {
  const struct code code = code_around(inside);
  if (strcmp(way, "mremap") == 0) move_by_mremap(code);
  if (strcmp(way, "file") == 0) move_through_file(code);
  if (strcmp(way, "libc") == 0) move_by_mremap(code_around((uintptr_t)getpid));
  if (strcmp(way, "elsewhere") == 0)
    fired = ((long (*)(long))(runnable_copy_of(code) + (inside - (uintptr_t)code.start)))(fired);
}
#endif

static void obey(const char* order, char** words) {
  const long times = strtol(order, NULL, 10);
  for (long time = 0; time < times; ++time) {
    HOOKLINE_FIRE(app_tick);
    fired = add_one(fired);
  }
  if (strcmp(order, "exec") == 0) execv(words[0], words);
  if (times == 0) move_code(order, (uintptr_t)add_one);
}

static void answer(void) {
  printf("%ld %s\n", fired, HOOKLINE_ENABLED(app_tick) ? "on" : "off");
  (void)fflush(stdout);
}

int main(int count, char** words) {
  for (int index = 1; index < count; ++index) obey(words[index], words);
  answer();
  char line[32];
  while (fgets(line, sizeof line, stdin) != NULL) {
    line[strcspn(line, "\n")] = 0;
    obey(line, words);
    answer();
  }
  return 0;
}
