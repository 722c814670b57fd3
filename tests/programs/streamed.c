/* Fires what each line of its input asks for, and answers with its own account. */
#include <hookline/vm.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

HOOKLINE_HOOK(app, every, (int8_t, small), (uint64_t, large), (bool, flag), (double, ratio),
              (const void*, pointer), (const char*, note, no_label), (hookline_str, kind));
HOOKLINE_HOOK(app, texts, (const char*, first, no_label), (hookline_str, second, no_label),
              (const char*, third, no_label), (const char*, fourth, no_label), (int, last));
HOOKLINE_HOOK(app, step, (long, number), (const char*, text, no_label));
HOOKLINE_SPAN(app, query, (const char*, text, no_label), (int, rows, at_end));

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static char long_text[301];
static long steps;
static long worker;

/* Its text is gone by the end. Returns how long it took, at most. */
static long query(int rows, long microseconds) {
  char text[32];
  (void)snprintf(text, sizeof text, "select %d", rows);
  const long start = now_ns();
  const hookline_token token = HOOKLINE_BEGIN(app_query, text);
  memset(text, '#', sizeof text - 1);
  if (microseconds > 0) usleep((useconds_t)microseconds);
  HOOKLINE_END(app_query, token, rows);
  return now_ns() - start;
}

static void* work(void* unused) {
  pthread_setname_np(pthread_self(), "wor\"ker\033[2J");
  worker = gettid();
  query(7, 2000);
  return unused;
}

static long fields(void) {
  HOOKLINE_FIRE(app_every, -5, UINT64_MAX, true, 0.25, (void*)0x1234, "</script>\"\033[31m\xff\n",
                hookline_str_of("a b"));
  HOOKLINE_FIRE(app_every, 0, 0, false, NAN, NULL, NULL, hookline_str_of(""));
  HOOKLINE_FIRE(app_texts, long_text, hookline_str_of(long_text), long_text, long_text, 42);
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  return getpid();
}

static long cross(void) {
  const hookline_token first = HOOKLINE_BEGIN(app_query, "first");
  const hookline_token second = HOOKLINE_BEGIN(app_query, "second");
  HOOKLINE_END(app_query, first, 1);
  HOOKLINE_END(app_query, second, 2);
  return 2;
}

static long call(long times) {
  for (long round = 0; round < times; ++round) {
    const hookline_token outer = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("outer"));
    const hookline_token inner = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("inner"));
    HOOKLINE_END(vm_method, inner);
    HOOKLINE_END(vm_method, outer);
    HOOKLINE_FIRE(vm_class_load, hookline_str_of("Loaded"));
  }
  return times;
}

/* Returns how many may have taken 20 ms. */
static long queries(long times) {
  long slow = 0;
  while (times-- > 0) slow += query(0, 0) >= 20000000;
  return slow;
}

static long obey(char order, long number) {
  switch (order) {
    case 'f': return fields();
    case 'x': return cross();
    case 'c': return call(number);
    case 'q': return queries(number);
    case 'o': return HOOKLINE_ENABLED(app_step);
    case 't': return worker;
    case 'w': return query(1, number);
    case 's':
      for (; number > 0; --number, ++steps) HOOKLINE_FIRE(app_step, steps, long_text);
      return steps;
    default: return 0;
  }
}

int main(void) {
  memset(long_text, 'x', sizeof long_text - 1);
  for (char line[64]; fgets(line, sizeof line, stdin); (void)fflush(stdout))
    printf("%ld\n", obey(line[0], strtol(line + 1, NULL, 10)));
}
