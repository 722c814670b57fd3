/* Meets a late offer at the worst moment. At a first line of input it asks for a lane. At a second
 * it forbids itself memfd_create and asks again, and a signal keeps it inside that request until an
 * offer has begun to arrive. It answers each step with a line. */
#include <hookline/hook.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "call_filter.h"

HOOKLINE_HOOK(app, tick);

enum { EVENTS_PER_REQUEST = 256, OFFER = 2 };

extern volatile uint16_t hookline_lane_semaphores[];

static long fired;

static void fire(int times) {
  for (; times > 0; --times, ++fired) HOOKLINE_FIRE(app_tick);
}

static void tell(void) {
  printf("fired: %ld\n", fired);
  (void)fflush(stdout);
}

static void await_offer(int number) {
  (void)number;
  if (write(STDOUT_FILENO, "asking\n", 7) < 0) _exit(3);
  while (hookline_lane_semaphores[OFFER] == 0) {
  }
}

int main(void) {
  (void)signal(SIGALRM, await_offer);
  tell();
  (void)getchar();
  fire(EVENTS_PER_REQUEST);
  tell();
  (void)getchar();
  forbid_by_prctl(SYS_memfd_create);
  fire(EVENTS_PER_REQUEST - 1);
  ualarm(300, 0); /* a request waits for some milliseconds */
  fire(1);
  tell();
  (void)getchar();
  return 0;
}
