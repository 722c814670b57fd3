/* A library to preload. Like a profiler, it has a signal handler that uses TLS. It says whether the
 * handler took memory from malloc, which would be a deadlock if the signal had interrupted that. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

static __thread volatile int samples = 10;

static void sample(int number) { samples += number == SIGPROF; }

__attribute__((constructor)) static void start(void) {
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = sample}, NULL);
  const size_t before = mallinfo2().uordblks;
  if (raise(SIGPROF) == 0) {
    const size_t taken = mallinfo2().uordblks - before;
    dprintf(1, "%d samples, %zu bytes\n", samples, taken);
  }
}
