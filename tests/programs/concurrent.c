/* A runtime whose spans end on other threads, and whose hooks have levels. It runs once for each
 * line of its input, and then prints its own account. */
#include <hookline/vm.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

HOOKLINE_SPAN(app, bound);
/* Eleven words and the token fill the notes of its begin. */
HOOKLINE_SPAN(app, wide, async, (hookline_str, a), (hookline_str, b, no_label),
              (hookline_str, c, no_label), (hookline_str, d, no_label), (hookline_str, e, no_label),
              (int, f));
HOOKLINE_HOOK(app, queue, (const char*, name), (hookline_level, depth));
HOOKLINE_SPAN(app, compact, (const char*, space), (hookline_level, before_bytes),
              (hookline_level, after_bytes, at_end));
HOOKLINE_HOOK(app, step, hot, (hookline_level, fuel));

enum { COLLECTIONS = 3 };
static hookline_token collections[COLLECTIONS], bound, wide;
static long began_ns[COLLECTIONS], gc_at_least_ns, gc_at_most_ns;

static long now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* The collections end in the order of their begins, so each crosses the next. */
static void* finish(void* unused) {
  for (int number = 0; number < COLLECTIONS; ++number) {
    usleep(2000);
    gc_at_least_ns += now_ns() - began_ns[number];
    HOOKLINE_END(vm_gc, collections[number], hookline_amount_of(100L << number));
    gc_at_most_ns += now_ns();
  }
  HOOKLINE_END(app_wide, wide);
  HOOKLINE_END(app_bound, bound);
  return unused;
}

static void collect(void) {
  const char* const collectors[COLLECTIONS] = {"first", "second", "third"};
  const hookline_str text = hookline_str_of("text");
  for (int number = 0; number < COLLECTIONS; ++number) {
    gc_at_most_ns -= now_ns();
    collections[number] = HOOKLINE_BEGIN(vm_gc, hookline_str_of(collectors[number]));
    began_ns[number] = now_ns();
  }
  wide = HOOKLINE_BEGIN(app_wide, text, text, text, text, text, 0);
  bound = HOOKLINE_BEGIN(app_bound);
  pthread_t thread = 0;
  pthread_create(&thread, NULL, finish, NULL);
  pthread_join(thread, NULL);
}

static void tell_levels(void) {
  const long depths[] = {3, -2, 9, 4};
  for (int number = 0; number < 4; ++number)
    HOOKLINE_FIRE(app_queue, "jobs", hookline_level_of(depths[number]));
  HOOKLINE_FIRE(app_queue, "mail", hookline_level_of(1));
  const hookline_token token = HOOKLINE_BEGIN(app_compact, "old", hookline_level_of(5000));
  HOOKLINE_END(app_compact, token, hookline_level_of(2000));
  HOOKLINE_FIRE(app_step, hookline_level_of(7));
}

int main(void) {
  puts("ready");
  (void)fflush(stdout);
  for (int letter = 0; (letter = getchar()) != EOF;) {
    if (letter != '\n') continue;
    collect();
    tell_levels();
    puts("done");
    (void)fflush(stdout);
  }
  printf("gc at least: %ld\ngc at most: %ld\n", gc_at_least_ns, gc_at_most_ns);
}
