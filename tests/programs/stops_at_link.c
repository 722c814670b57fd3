/* Preloaded into the collector, it stops it as SIGSTOP does that arrives while the kernel makes a
 * link. It does so once the file $STOP_IF exists, and removes that file. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 6 };

static pid_t collector; /* a helper of its own makes the link */

__attribute__((constructor)) static void note_collector(void) { collector = getpid(); }

long syscall(long sysno, ...) {
  long (*real)(long, ...) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "syscall");
  long words[MOST_ARGUMENTS];
  va_list rest;
  va_start(rest, sysno);
  for (int index = 0; index < MOST_ARGUMENTS; ++index) words[index] = va_arg(rest, long);
  va_end(rest);
  const long result = real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
  const char* trigger = getenv("STOP_IF");
  if (sysno == SYS_bpf && (int)words[0] == BPF_LINK_CREATE && result >= 0 && trigger != NULL &&
      unlink(trigger) == 0)
    kill(collector, SIGSTOP);
  return result;
}
