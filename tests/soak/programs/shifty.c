/* A soak's target that confines itself, or moves its code. worker.c has the protocol.
 *
 *   work N      N steps
 *   forbid_clock, forbid_system_calls, move_by_mremap, move_through_file
 *
 * Under strict seccomp it may only read, write and exit, so it makes no other system call.
 */
#include <hookline/vm.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef MOVES_ITS_CODE
#include "../../programs/moving_code.h"
#endif

HOOKLINE_HOOK(soak, north, (const char*, label));

static char reply[80];
static int spare_descriptor; /* a move needs one, even while the soak leaves it none */

static int work(long steps) {
  static const char* const labels[] = {"a", "b", "c", "d", "e", "f", "g"};
  unsigned long sum = 1;
  for (long number = 0; number < steps; ++number) {
    const hookline_token call = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("step"));
    HOOKLINE_FIRE(soak_north, labels[number % 7]);
    sum = (sum * 31 + (unsigned long)number) % 1000003;
    HOOKLINE_END(vm_method, call);
  }
  return snprintf(reply, sizeof reply, "%lu soak.north=%ld method=%ld\n", sum, steps, steps);
}

static int change(const char* job) {
  long result = close(spare_descriptor);
  if (strcmp(job, "forbid_clock\n") == 0) result = prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
  if (strcmp(job, "forbid_system_calls\n") == 0)
    result = syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, 0);
#ifdef MOVES_ITS_CODE
  if (strcmp(job, "move_by_mremap\n") == 0) move_by_mremap(code_around((uintptr_t)work));
  if (strcmp(job, "move_through_file\n") == 0) move_through_file(code_around((uintptr_t)work));
#endif
  return snprintf(reply, sizeof reply, "%ld\n", result);
}

int main(void) {
  spare_descriptor = dup(STDIN_FILENO);
  int size = snprintf(reply, sizeof reply, "ready %d\n", getpid());
  char job[32];
  ssize_t got = 0;
  while (write(STDOUT_FILENO, reply, (size_t)size) == size &&
         (got = read(STDIN_FILENO, job, sizeof job - 1)) > 0) {
    job[got] = 0;
    size = strncmp(job, "work", 4) == 0 ? work(strtol(job + 4, NULL, 10)) : change(job);
  }
  syscall(SYS_exit, 0);
}
