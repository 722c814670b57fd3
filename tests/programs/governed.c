/* Fires far too often. It obeys lines of input, and answers each with its own account, as JSON. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */

#include <hookline/vm.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

HOOKLINE_HOOK(app, noisy, (const char*, who));
HOOKLINE_HOOK(app, other);
HOOKLINE_HOOK(app, quiet);
HOOKLINE_SPAN(app, job);

__attribute__((section(".probes"), used)) volatile unsigned short shared_site_semaphore;

static long noisy, noisy_while_on, quiet, shared, closed_ns, openings;
static atomic_long loads;

static long time_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long now_ns(void) { return time_on(CLOCK_MONOTONIC); }

/* A storm lasts for so much CPU time, so that it is as heavy on a busy machine. */
static long work_ns(void) { return time_on(CLOCK_THREAD_CPUTIME_ID); }
static long deadline_in(long milliseconds) { return work_ns() + milliseconds * 1000000; }

/* Three in four are common. */
static void fire_noisy(long times) {
  for (; times > 0; --times) {
    noisy_while_on += HOOKLINE_ENABLED(app_noisy);
    const char* who = ++noisy % 4 == 0 ? "rare" : "common";
    HOOKLINE_FIRE(app_noisy, who);
  }
}

static void load_class(void) {
  HOOKLINE_FIRE(vm_class_load, hookline_str_of("Loaded"));
  ++loads;
}

static void fire_quietly(void) {
  const hookline_token collection = HOOKLINE_BEGIN(vm_gc_pause);
  HOOKLINE_FIRE(app_quiet);
  load_class();
  HOOKLINE_END(vm_gc_pause, collection);
  ++quiet;
}

/* One job spans it all. The quiet events come about 200 times a second. */
static void storm(long milliseconds, bool with_other) {
  const hookline_token job = HOOKLINE_BEGIN(app_job);
  bool was_on = true;
  for (long last = now_ns(), next_quiet = last, end = deadline_in(milliseconds); work_ns() < end;) {
    fire_noisy(20);
    for (int time = 0; with_other && time < 20; ++time) HOOKLINE_FIRE(app_other);
    const bool is_on = HOOKLINE_ENABLED(app_noisy);
    const long now = now_ns();
    closed_ns += was_on ? 0 : now - last;
    openings += is_on && !was_on;
    was_on = is_on;
    last = now;
    if (now < next_quiet) continue;
    fire_quietly();
    next_quiet = now + 5000000;
  }
  HOOKLINE_END(app_job, job);
}

static atomic_bool stopping;

static void* load_until_stopped(void* unused) {
  while (!stopping) load_class();
  return unused;
}

/* At every moment some thread is inside a trap. */
static void storm_beside_loads(long milliseconds) {
  pthread_t threads[3];
  stopping = false;
  for (int index = 0; index < 3; ++index)
    pthread_create(&threads[index], NULL, load_until_stopped, NULL);
  storm(milliseconds, false);
  stopping = true;
  for (int index = 0; index < 3; ++index) pthread_join(threads[index], NULL);
}

static void fire_shared_site(long milliseconds) {
  for (const long end = deadline_in(milliseconds); work_ns() < end; ++shared)
    STAP_PROBE(shared, site);
}

static void recurse(int depth) {
  const hookline_token call = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("recurse"));
  if (depth > 1) recurse(depth - 1);
  HOOKLINE_END(vm_method, call);
}

static void call(long milliseconds) {
  for (const long end = deadline_in(milliseconds); work_ns() < end;) recurse(200);
}

/* The child obeys until it is told to quit. */
static void give_way_to_child(void) {
  if (fork() != 0) {
    wait(NULL);
    return;
  }
  noisy = noisy_while_on = quiet = closed_ns = openings = 0;
  loads = 0;
}

int main(int count, char** words) {
  char line[64];
  (void)setvbuf(stdin, NULL, _IONBF, 0);
  while (count > 0 && fgets(line, sizeof line, stdin) != NULL) {
    const long number = strtol(line + 1, NULL, 10);
    if (line[0] == 'b') fire_noisy(number);
    if (line[0] == 's') storm(number, false);
    if (line[0] == 'o') storm(number, true);
    if (line[0] == 'l') storm_beside_loads(number);
    if (line[0] == 'h') fire_shared_site(number);
    if (line[0] == 'm') call(number);
    if (line[0] == 'c') recurse((int)number);
    if (line[0] == 'f') give_way_to_child();
    if (line[0] == 'q') _exit(0);
    if (line[0] == 'x') execv(words[0], words);
    printf(
        "{\"pid\": %d, \"on\": %d, \"noisy\": %ld, \"noisy_while_on\": %ld, \"quiet\": %ld, "
        "\"loads\": %ld, \"shared\": %ld, \"closed_seconds\": %g, \"openings\": %ld, \"calls_on\": "
        "%d}\n",
        getpid(), (int)HOOKLINE_ENABLED(app_noisy), noisy, noisy_while_on, quiet, (long)loads,
        shared, (double)closed_ns / 1e9, openings, (int)HOOKLINE_ENABLED(vm_method));
    (void)fflush(stdout);
  }
  return 0;
}
