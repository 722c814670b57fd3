/* After a line of input it fires a hook until another thread has put a filter on both, and then
 * says how often. That thread does so at the moment when the opening lane redirects `syscall`. */
#include <hookline/hook.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "call_filter.h"

HOOKLINE_HOOK(app, tick);

/* So much code takes the lane a while to search. */
__asm__(".pushsection .text\n.skip 32 << 20\n.popsection");

static long (*volatile call_kernel)(long, ...) = syscall;
static volatile bool is_confined;

static void* confine_all(void* first) {
  const struct sock_fprog* filter = FILTER_FORBIDDING(SYS_prctl);
  while ((void*)call_kernel == first) {
  }
  if (call_kernel(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, filter) != 0)
    _exit(3);
  is_confined = true;
  return NULL;
}

int main(void) {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  puts("ready");
  (void)fflush(stdout);
  (void)getchar();
  alarm(30); /* in case no lane ever opens */
  pthread_t thread = 0;
  pthread_create(&thread, NULL, confine_all, (void*)call_kernel);
  long fired = 0;
  for (; !is_confined; ++fired) HOOKLINE_FIRE(app_tick);
  printf("fired: %ld\n", fired);
  return 0;
}
