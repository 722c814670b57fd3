/* Obeys `fill` and `collect` of tests/harness/planted.py, as a runtime with its own gc_pause hook.
 * The amount of `collect` is the number of threads that help. */
#include <hookline/vm.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct object {
  struct object* next;
  unsigned long marks;
  char payload[48];
};

static struct object* kept;

static pthread_barrier_t start_and_end;

static void mark(void) {
  enum { PASSES = 8 };
  for (int pass = 0; pass < PASSES; ++pass) {
    for (volatile struct object* object = kept; object; object = object->next) ++object->marks;
  }
}

/* A helper stays when it is done, as a collector's workers do. */
static void* help(void* nothing) {
  pthread_barrier_wait(&start_and_end);
  mark();
  pthread_barrier_wait(&start_and_end);
  pause();
  return nothing;
}

static void collect(unsigned helpers) {
  pthread_barrier_init(&start_and_end, NULL, helpers + 1);
  for (pthread_t thread = 0; helpers > 0; --helpers) {
    if (pthread_create(&thread, NULL, help, NULL) != 0) abort();
  }
  const hookline_token token = HOOKLINE_BEGIN(vm_gc_pause);
  pthread_barrier_wait(&start_and_end);
  mark();
  pthread_barrier_wait(&start_and_end);
  HOOKLINE_END(vm_gc_pause, token);
  pthread_barrier_destroy(&start_and_end);
}

static void fill(long count) {
  for (; count > 0; --count) {
    struct object* object = calloc(1, sizeof *object);
    if (!object) abort();
    object->next = kept;
    kept = object;
  }
}

int main(void) {
  for (char line[64]; fgets(line, sizeof line, stdin); (void)fflush(stdout)) {
    if (strncmp(line, "fill ", 5) == 0) fill(1000 * strtol(line + 5, NULL, 10));
    if (strncmp(line, "collect ", 8) == 0) collect((unsigned)strtoul(line + 8, NULL, 10));
    puts("done");
  }
  return 0;
}
