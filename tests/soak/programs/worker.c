/* A soak's target. Each line is a job, and its reply is an answer and what it fired meanwhile.
 *
 *   work N    N steps, on this thread and a new one
 *   flood N   N events with long, distinct labels on each of four hooks
 *   fork      replaces its idle child, which inherits whatever probes are in
 */
#include <hookline/vm.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

HOOKLINE_HOOK(soak, north, (const char*, label));
HOOKLINE_HOOK(soak, east, (const char*, label));
HOOKLINE_HOOK(soak, south, (const char*, label));
HOOKLINE_HOOK(soak, west, (const char*, label));

/* In a section of its own, so that the soak can find it, and spoil it to test itself. */
__attribute__((section("soak_factor"))) static volatile unsigned long factor = 31;

struct Share {
  long steps;
  unsigned long answer;
};

static unsigned long step(unsigned long sum, long number) {
  static const char* const labels[] = {"a", "b", "c", "d", "e", "f", "g"};
  const hookline_token call = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("step"));
  HOOKLINE_FIRE(soak_north, labels[number % 7]);
  sum = (sum * factor + (unsigned long)number) % 1000003;
  HOOKLINE_END(vm_method, call);
  return sum;
}

static void* take_steps(void* argument) {
  struct Share* share = argument;
  for (long number = 0; number < share->steps; ++number)
    share->answer = step(share->answer, number);
  return NULL;
}

static void work(long steps) {
  struct Share own = {steps / 2, 1};
  struct Share other = {steps - own.steps, 2};
  pthread_t thread;
  if (pthread_create(&thread, NULL, take_steps, &other) != 0) abort();
  take_steps(&own);
  pthread_join(thread, NULL);
  printf("%lu soak.north=%ld method=%ld\n", own.answer + other.answer, steps, steps);
}

static const char* long_label(long number, unsigned long* sum) {
  static char label[251];
  (void)snprintf(label, sizeof label, "%-250ld", number);
  *sum = *sum * factor + (unsigned char)label[1];
  return label;
}

static void flood(long events) {
  unsigned long sum = 0;
  for (long number = 0; number < 4 * events; ++number) {
    const char* label = long_label(number, &sum);
    switch (number / events) {
      case 0: HOOKLINE_FIRE(soak_north, label); break;
      case 1: HOOKLINE_FIRE(soak_east, label); break;
      case 2: HOOKLINE_FIRE(soak_south, label); break;
      default: HOOKLINE_FIRE(soak_west, label);
    }
  }
  printf("%lu soak.north=%ld soak.east=%ld soak.south=%ld soak.west=%ld\n", sum, events, events,
         events, events);
}

/* A child lives until the next job of this kind, or until our end closes the pipe. */
static void replace_child(const int ends[2]) {
  static pid_t child;
  char byte = 0;
  int status = 0;
  if (child != 0 && (write(ends[1], &byte, 1) != 1 || waitpid(child, &status, 0) != child)) abort();
  child = fork();
  if (child == 0) {
    close(ends[1]);
    close(STDOUT_FILENO);
    _exit(read(ends[0], &byte, 1) < 0);
  }
  printf("%d\n", child < 0 ? -1 : status);
}

int main(void) {
  char line[32];
  int ends[2];
  if (pipe(ends) != 0) return 1;
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  printf("ready %d\n", getpid());
  while (fgets(line, sizeof line, stdin) != NULL) {
    const long number = strtol(line + strcspn(line, " "), NULL, 10);
    if (strncmp(line, "work", 4) == 0) work(number);
    if (strncmp(line, "flood", 5) == 0) flood(number);
    if (strncmp(line, "fork", 4) == 0) replace_child(ends);
  }
  return 0;
}
