/* Preloaded into the collector, it holds it up as a scheduler might: before it opens the path that
 * the link $STALL names. It then removes the link, says so, and waits for a line of input. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int open(const char* file, int oflag, ...) {
  va_list rest;
  va_start(rest, oflag);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  const char* link = getenv("STALL");
  char awaited[PATH_MAX] = "";
  if (link != NULL && readlink(link, awaited, sizeof awaited - 1) > 0 &&
      strcmp(file, awaited) == 0 && unlink(link) == 0) {
    puts("stalled");
    (void)fflush(stdout);
    (void)getchar();
  }
  return openat(AT_FDCWD, file, oflag, mode);
}
