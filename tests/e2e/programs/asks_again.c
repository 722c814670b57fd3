/* Meets a late offer at the worst moment. At a first line of input it asks for a lane. At a second
 * it forbids itself memfd_create and asks again, and a signal keeps it inside that request until an
 * offer has begun to arrive. It answers each step with a line. */
#include <hookline/hook.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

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

static void forbid_memfd(void) {
  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof code / sizeof *code, code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    _exit(3);
}

int main(void) {
  (void)signal(SIGALRM, await_offer);
  tell();
  (void)getchar();
  fire(EVENTS_PER_REQUEST);
  tell();
  (void)getchar();
  forbid_memfd();
  fire(EVENTS_PER_REQUEST - 1);
  ualarm(300, 0); /* a request waits for some milliseconds */
  fire(1);
  tell();
  (void)getchar();
  return 0;
}
