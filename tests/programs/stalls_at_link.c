/* Preloaded into the collector, it holds it up as a scheduler might: before and after the first
 * link that it makes once the file $STALL exists. Each time it says so, and waits for a line of
 * input. It also tells of each later link. A link is a perf event here. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void stall(const char* line) {
  puts(line);
  (void)fflush(stdout);
  (void)getchar();
}

long syscall(long sysno, ...) {
  static bool has_stalled;
  long words[6];
  va_list rest;
  va_start(rest, sysno);
  for (int index = 0; index < 6; ++index) words[index] = va_arg(rest, long);
  va_end(rest);
  long (*real)(long, ...) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "syscall");
  const bool links = sysno == SYS_perf_event_open;
  const char* file = getenv("STALL");
  const bool stalls = links && file != NULL && unlink(file) == 0;
  if (links && has_stalled) puts("another link");
  if (stalls) stall("linking");
  const long result = real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
  if (stalls) stall("linked");
  has_stalled = has_stalled || stalls;
  return result;
}
