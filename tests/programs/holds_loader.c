/* For each line of input it fires a batch of hooks, and says how many it has fired in all. Between
 * the lines `hold` and `release`, another thread rests inside dl_iterate_phdr with the loader's
 * lock, as one does that a garbage collector has suspended there. */
#include <hookline/vm.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { BATCH = 200 };

static pthread_barrier_t meeting;

static int rest(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)module, (void)size, (void)unused;
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
  return 1;
}

static void* hold(void* unused) {
  dl_iterate_phdr(rest, NULL);
  return unused;
}

int main(void) {
  pthread_barrier_init(&meeting, NULL, 2);
  pthread_t holder = 0;
  long fired = 0;
  for (char line[16]; fgets(line, sizeof line, stdin) != NULL;) {
    if (strcmp(line, "hold\n") == 0) {
      pthread_create(&holder, NULL, hold, NULL);
      pthread_barrier_wait(&meeting);
    } else if (strcmp(line, "release\n") == 0) {
      pthread_barrier_wait(&meeting);
      pthread_join(holder, NULL);
    } else {
      for (int round = 0; round < BATCH; ++round, ++fired) {
        HOOKLINE_SCOPE(vm_gc_pause);
      }
    }
    printf("fired: %ld\n", fired);
    (void)fflush(stdout);
  }
  return 0;
}
