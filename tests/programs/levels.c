/* Fires probes that carry levels, once its input has a line or has ended. It prints its own account
 * of them as JSON, and then stays until its input ends. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/sdt.h>

enum { THREADS = 4, READINGS = 5000 };

struct level {
  int64_t last, min, max;
};

static void note(struct level* level, int64_t value) {
  level->last = value;
  if (value < level->min) level->min = value;
  if (value > level->max) level->max = value;
}

static void print(const char* name, struct level level, const char* after) {
  printf("\"%s\": [%" PRId64 ", %" PRId64 ", %" PRId64 "]%s", name, level.last, level.min,
         level.max, after);
}

static const struct level no_reading = {0, INT64_MAX, INT64_MIN};
static int64_t tickets;

/* Nearly every reading is a new extreme, so the threads race for both. */
static void* swing(void* own) {
  for (int reading = 0; reading < READINGS; ++reading) {
    const int64_t ticket = __atomic_add_fetch(&tickets, 1, __ATOMIC_RELAXED);
    const int64_t value = (ticket % 2 == 0 ? ticket : -ticket) * 1000000007;
    STAP_PROBE1(tank, balance, value);
    note(own, value);
  }
  return NULL;
}

static struct level race(void) {
  pthread_t threads[THREADS];
  struct level own[THREADS];
  struct level all = no_reading;
  for (int at = 0; at < THREADS; ++at) {
    own[at] = no_reading;
    pthread_create(&threads[at], NULL, swing, &own[at]);
  }
  for (int at = 0; at < THREADS; ++at) {
    pthread_join(threads[at], NULL);
    note(&all, own[at].min);
    note(&all, own[at].max);
  }
  const int64_t settled = 42;
  STAP_PROBE1(tank, balance, settled);
  note(&all, settled);
  return all;
}

int main(void) {
  puts("ready");
  (void)fflush(stdout);
  (void)getchar();
  struct level heap = no_reading;
  struct level cold = no_reading;
  struct level warm = no_reading;
  for (int step = 1; step <= 20; ++step) {
    const int64_t bytes = (int64_t)(step * 7 % 11 + 1) << 30;
    const int is_valid = step % 5 != 0;
    STAP_PROBE2(tank, heap, bytes, is_valid);
    if (is_valid) note(&heap, bytes);

    const char* room = step % 2 == 0 ? "cold" : "warm";
    const int degrees = (step % 2 == 0 ? -30 : 10) + step * 3 % 7;
    STAP_PROBE2(tank, degrees, room, degrees);
    note(step % 2 == 0 ? &cold : &warm, degrees);
  }
  putchar('{');
  print("heap", heap, ", ");
  print("cold", cold, ", ");
  print("warm", warm, ", ");
  print("balance", race(), "}\n");
  (void)fflush(stdout);
  while (getchar() != EOF) continue;
  return 0;
}
