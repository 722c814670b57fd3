/* A runtime with stackful coroutines. Each letter of its input is one scene; see main.
 * At its exit it prints, for each method, its calls and two bounds on their
 * total time. Link it with scheduler.c. */
#include <hookline/vm.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

void tell_switch(uintptr_t coroutine);
bool are_switches_watched(void);

enum method { SCHEDULE, TICK, A_OUTER, A_WORK, B_OUTER, B_WORK, METHODS };
static const char* const names[METHODS] = {"schedule", "tick",    "a_outer",
                                           "a_work",   "b_outer", "b_work"};
static struct { long calls, at_least_ns, at_most_ns; } account[METHODS];

static long now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void call(enum method method, void (*body)(void)) {
  ++account[method].calls;
  const long before_ns = now_ns();
#ifdef WITHOUT_HOOKS
  STAP_PROBE1(fibers, enter, names[method]);
#else
  const hookline_token token = HOOKLINE_BEGIN(vm_method, hookline_symbol_of(names[method]));
#endif
  const long inside_ns = now_ns();
  body();
  account[method].at_least_ns += now_ns() - inside_ns;
#ifdef WITHOUT_HOOKS
  STAP_PROBE(fibers, leave);
#else
  HOOKLINE_END(vm_method, token);
#endif
  account[method].at_most_ns += now_ns() - before_ns;
}

enum coroutine { A, B, COROUTINES };
static ucontext_t resumer, contexts[COROUTINES];
static enum coroutine running;
static useconds_t work_us;

static void create(enum coroutine coroutine, void (*body)(void)) {
  static char stacks[COROUTINES][1 << 17];
  ucontext_t* context = &contexts[coroutine];
  getcontext(context);
  context->uc_stack = (stack_t){.ss_sp = stacks[coroutine], .ss_size = sizeof stacks[0]};
  context->uc_link = &resumer;
  makecontext(context, body, 0);
}

/* The numbers differ only in their upper halves. */
static void resume(enum coroutine coroutine) {
  running = coroutine;
  tell_switch((uintptr_t)(coroutine + 1) << 40U);
  swapcontext(&resumer, &contexts[coroutine]);
  tell_switch(0);
}

static void yield(void) { swapcontext(&contexts[running], &resumer); }

static void nothing(void) {}
static void work(void) {
  if (work_us != 0) usleep(running == A ? 5 * work_us : work_us);
}
static void yield_and_work(void) {
  yield();
  call(running == A ? A_WORK : B_WORK, work);
}
static void outer(void) { call(running == A ? A_OUTER : B_OUTER, yield_and_work); }

static void interleave(void) {
  create(A, outer);
  create(B, outer);
  for (int turn = 0; turn < 4; ++turn) {
    resume(turn % 2 == 0 ? A : B);
    call(TICK, nothing);
  }
}

static void* finish_a(void* unused) {
  resume(A);
  call(TICK, nothing);
  return unused;
}

static void migrate(void) {
  create(A, outer);
  resume(A);
  pthread_t thread = 0;
  pthread_create(&thread, NULL, finish_a, NULL);
  pthread_join(thread, NULL);
}

/* The child begins a call in the coroutine that forked it, and ends it after a switch. */
static pid_t child;
static void fork_and_call(void) {
  child = fork();
  if (child == 0) outer();
}

static void fork_inside(void) {
  create(A, fork_and_call);
  resume(A);
  if (child == 0) {
    finish_a(NULL);
    _exit(0);
  }
  waitpid(child, NULL, 0);
}

static void answer(const char* word) {
  puts(word);
  (void)fflush(stdout);
}

static void wait_and_call(void) {
  (void)getchar(); /* the end of this line */
  answer("inside");
  (void)getchar();
  outer();
}

static void wait_inside(void) {
  create(A, wait_and_call);
  resume(A);
  call(TICK, nothing);
  resume(A);
}

/* A call ends after a switch that nobody saw. */
static void miss_a_switch(void) {
  create(A, outer);
  resume(A);
  swapcontext(&resumer, &contexts[A]);
}

static void storm(void) {
  for (const long until_ns = now_ns() + 50000000; now_ns() < until_ns;) interleave();
}

int main(void) {
  for (int letter = 0; (letter = getchar()) != EOF;) {
    work_us = letter == 's' ? 0 : 1000;
    if (letter == 'i') call(SCHEDULE, interleave);
    if (letter == 'm') migrate();
    if (letter == 'f') fork_inside();
    if (letter == 'w') wait_inside();
    if (letter == 'u') miss_a_switch();
    if (letter == 's') storm();
    if (letter == 'l') { /* both are left suspended */
      create(A, outer), resume(A);
      create(B, outer), resume(B);
    }
#ifndef WITHOUT_HOOKS
    if (letter == '?') {
      printf("calls %s, switches ", HOOKLINE_ENABLED(vm_method) ? "on" : "off");
      answer(are_switches_watched() ? "on" : "off");
    }
#endif
    if (letter == '.') answer("done");
  }
  for (int method = 0; method < METHODS; ++method) {
    printf("%s: %ld\n", names[method], account[method].calls);
    printf("%s at least: %ld\n", names[method], account[method].at_least_ns);
    printf("%s at most: %ld\n", names[method], account[method].at_most_ns);
  }
}
