/* A runtime that obeys lines of input. It answers each with its own account, as JSON. */
#include <hookline/vm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long pauses, loads, calls;
static double least, most; /* that the latest pause can have lasted */
static hookline_token open_pause;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void begin_pause(void) {
  most = now();
  open_pause = HOOKLINE_BEGIN(vm_gc_pause);
  least = now();
  ++pauses;
}

static void end_pause(void) {
  least = now() - least;
  HOOKLINE_END(vm_gc_pause, open_pause);
  most = now() - most;
}

static void load(const char* name) {
  HOOKLINE_FIRE(vm_class_load, hookline_str_of(name));
  ++loads;
}

static void load_many(long count) {
  char name[32];
  while (count-- > 0 && snprintf(name, sizeof name, "Class%ld", loads) > 0) load(name);
}

static void call(long times) {
  for (; times > 0; --times, ++calls) {
    const hookline_token token = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("Shop.price"));
    HOOKLINE_END(vm_method, token);
  }
}

int main(void) {
  char line[256];
  while (fgets(line, sizeof line, stdin) != NULL) {
    const long number = strtol(line + 1, NULL, 10);
    line[strcspn(line, "\n")] = '\0';
    if (line[0] == 'b' || line[0] == 'p') begin_pause();
    if (line[0] == 'p') usleep((useconds_t)number * 1000);
    if (line[0] == 'e' || line[0] == 'p') end_pause();
    if (line[0] == 'l') load_many(number);
    if (line[0] == 'n') load(line + 1);
    if (line[0] == 'm') call(number);
    printf(
        "{\"on\": %d, \"pauses\": %ld, \"loads\": %ld, \"calls\": %ld, \"least\": %.9f, "
        "\"most\": %.9f}\n",
        (int)HOOKLINE_ENABLED(vm_gc_pause), pauses, loads, calls, least, most);
    (void)fflush(stdout);
  }
  return 0;
}
