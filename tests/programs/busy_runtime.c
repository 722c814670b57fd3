/* A runtime that strains the fast lane with slow calls, names, threads and coroutines. It obeys its
 * arguments, or else the lines of its input. A command is a name and two numbers. */
#include <hookline.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define METHOD(name) HOOKLINE_SCOPE(vm_method, hookline_symbol_of(name))

HOOKLINE_HOOK(app, queue, (hookline_level, depth));

static long first;
static long second;

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void on_threads(long count, void* (*work)(void*)) {
  static pthread_t all[4000];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 17);
  for (long index = 0; index < count; ++index) pthread_create(&all[index], &small, work, NULL);
  for (long index = 0; index < count; ++index) pthread_join(all[index], NULL);
}

static void lookup(long milliseconds) {
  METHOD("lookup");
  if (milliseconds != 0) usleep((useconds_t)milliseconds * 1000);
}

/* That many calls, of which one in the middle takes that many milliseconds. */
static void rarely_slow(void) {
  METHOD("serve");
  for (long call = 1; call < first / 2; ++call) lookup(0);
  const long start = now_ns();
  lookup(second);
  printf("slow: %ld\n", now_ns() - start);
  for (long call = 0; call < first / 2; ++call) lookup(0);
}

static void descend(long depth) {
  METHOD("descend");
  depth > 1 ? descend(depth - 1) : (void)usleep((useconds_t)second * 1000);
}

static void deep_and_slow(void) { descend(first); }

static long resident_kibibytes(void) {
  char text[128] = "";
  char* rest = NULL;
  FILE* file = fopen("/proc/self/statm", "re");
  if (fgets(text, sizeof text, file) == NULL || fclose(file) != 0) abort();
  (void)strtol(text, &rest, 10);
  return strtol(rest, NULL, 10) * sysconf(_SC_PAGESIZE) / 1024;
}

/* It compiles, calls and frees that many functions, which have that many names between them. Every
 * other one is interned. The addresses keep changing, and are used again for other names. */
static void* compile_and_call(void* unused) {
  enum { LIVE = 61 };
  static __thread char texts[LIVE][32];
  for (long round = 0; round < first; ++round) {
    char* text = texts[round % LIVE];
    const int size = snprintf(text, sizeof texts[0], "function %ld", round % second);
    const char* name = round / second % 2 != 0 ? hookline_intern(text, (size_t)size) : text;
    for (int call = 0; call < 2; ++call) {
      METHOD(name);
    }
    hookline_retire(name);
  }
  return unused;
}

static void churn(void) {
  on_threads(2, compile_and_call);
  const long before = resident_kibibytes();
  on_threads(2, compile_and_call);
  printf("growth: %ld\n", resident_kibibytes() - before);
}

/* Another thread has called the name, and still has its address when that gets another text. */
static char shared_name[8];
static pthread_barrier_t turns;

static void* call_shared_name(void* unused) {
  for (int round = 0; round < 2; ++round) {
    for (int call = 0; call < 1000; ++call) {
      METHOD(shared_name);
    }
    if (pthread_barrier_wait(&turns) != 0) { /* one thread */
      hookline_retire(shared_name);
      memcpy(shared_name, "after", sizeof "after");
    }
    pthread_barrier_wait(&turns);
  }
  return unused;
}

static void rename_under_threads(void) {
  memcpy(shared_name, "before", sizeof "before");
  pthread_barrier_init(&turns, NULL, 3);
  on_threads(3, call_shared_name);
}

/* That many functions have the same name, each at an address of its own. */
static void namesakes(void) {
  char(*texts)[16] = calloc((size_t)first, sizeof *texts);
  for (long index = 0; index < 2 * first; ++index) {
    METHOD(memcpy(texts[index % first], "anonymous", sizeof "anonymous"));
  }
  for (long index = 0; index < first; ++index) hookline_retire(texts[index]);
  free(texts);
}

/* That many names, three times over, all at the same address. */
static void one_address(void) {
  char text[32];
  for (long round = 0; round < 3 * first; ++round) {
    (void)snprintf(text, sizeof text, "function %ld", round % first);
    METHOD(text);
    hookline_retire(text);
  }
}

/* The runtime's own lock is held around interning, and is taken for a fork. */
static pthread_mutex_t runtime_lock = PTHREAD_MUTEX_INITIALIZER;
static void lock_runtime(void) { pthread_mutex_lock(&runtime_lock); }
static void unlock_runtime(void) { pthread_mutex_unlock(&runtime_lock); }

static void* intern_or_fork(void* unused) {
  const bool forks = pthread_barrier_wait(&turns) != 0; /* one thread */
  for (long round = 0; round < (forks ? first : 1000 * first); ++round) {
    if (!forks) {
      lock_runtime();
      hookline_retire(hookline_intern("name", 4));
      unlock_runtime();
    } else if (fork() == 0) {
      _exit(hookline_intern("child", 5) == NULL);
    } else if (wait(NULL) < 0) {
      abort();
    }
  }
  return unused;
}

static void forks(void) {
  pthread_atfork(lock_runtime, unlock_runtime, unlock_runtime);
  pthread_barrier_init(&turns, NULL, 2);
  on_threads(2, intern_or_fork);
}

static void* descend_in_turn(void* unused) {
  lock_runtime();
  descend(first);
  unlock_runtime();
  pthread_barrier_wait(&turns);
  return unused;
}

/* Nine threads go that deep, one after another, and all stay alive. */
static void deep_threads(void) {
  pthread_t all[9];
  pthread_barrier_init(&turns, NULL, 9);
  for (int index = 0; index < 9; ++index) pthread_create(&all[index], NULL, descend_in_turn, NULL);
  for (int index = 0; index < 9; ++index) pthread_join(all[index], NULL);
}

static const char* names[1000];

static void* call_every_name(void* unused) {
  pthread_barrier_wait(&turns);
  for (long index = 0; index < second; ++index) {
    METHOD("caller");
    METHOD(names[index]);
  }
  pthread_barrier_wait(&turns);
  return unused;
}

/* That many threads at once, each of which calls that many methods. */
static void crowd(void) {
  char text[32];
  for (long index = 0; index < second; ++index)
    names[index] = hookline_intern(text, (size_t)snprintf(text, sizeof text, "method %ld", index));
  pthread_barrier_init(&turns, NULL, (unsigned)first);
  on_threads(first, call_every_name);
}

/* A task is request;step;leaf in several steps, each on whichever thread takes it up. */
static struct task {
  bool is_running;
  int step;
  hookline_token calls[2];
} tasks[20000];
static long steps_left;

static void run_step(struct task* task) {
  HOOKLINE_SWITCH_STACK((uintptr_t)task);
  const int step = task->step++ % 5;
  if (step < 2) {
    task->calls[step] =
        HOOKLINE_BEGIN(vm_method, hookline_symbol_of(step == 0 ? "request" : "step"));
  } else if (step == 2) {
    METHOD("leaf");
  } else {
    HOOKLINE_END(vm_method, task->calls[4 - step]);
  }
  HOOKLINE_SWITCH_STACK(0);
}

static void* schedule(void* unused) {
  METHOD("worker");
  for (size_t next = (size_t)&unused; __atomic_load_n(&steps_left, __ATOMIC_RELAXED) > 0;) {
    struct task* task =
        &tasks[(next = next * 6364136223846793005U + 1) / (1UL << 32U) % (size_t)first];
    if (__atomic_exchange_n(&task->is_running, true, __ATOMIC_ACQUIRE)) continue;
    if (task->step < 5 * second) {
      run_step(task);
      __atomic_sub_fetch(&steps_left, 1, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&task->is_running, false, __ATOMIC_RELEASE);
  }
  return unused;
}

/* That many coroutines on four threads, each with that many requests. */
static void coroutines(void) {
  steps_left = 5 * first * second;
  on_threads(4, schedule);
}

static void levels(void) {
  HOOKLINE_FIRE(app_queue, hookline_level_of(first));
  HOOKLINE_FIRE(app_queue, hookline_level_of(second));
}

static void calls(void) {
  for (long call = 0; call < first; ++call) lookup(0);
}

static void obey(const char* line) {
  static const struct {
    const char* name;
    void (*run)(void);
  } commands[] = {
#define COMMAND(name) {#name, name}
      COMMAND(rarely_slow), COMMAND(deep_and_slow), COMMAND(churn),  COMMAND(rename_under_threads),
      COMMAND(crowd),       COMMAND(coroutines),    COMMAND(levels), COMMAND(calls),
      COMMAND(namesakes),   COMMAND(one_address),   COMMAND(forks),  COMMAND(deep_threads)};
  const size_t length = strcspn(line, " \n");
  char* rest = NULL;
  first = strtol(line + length, &rest, 0);
  second = strtol(rest, NULL, 0);
  for (size_t index = 0; index < sizeof commands / sizeof *commands; ++index) {
    if (strlen(commands[index].name) == length && strncmp(line, commands[index].name, length) == 0)
      commands[index].run();
  }
}

int main(int count, char** words) {
  for (int index = 1; index < count; ++index) obey(words[index]);
  for (char line[64]; count == 1 && fgets(line, sizeof line, stdin) != NULL;) {
    obey(line);
    if (strncmp(line, "rarely_slow", 11) != 0) puts("done");
    (void)fflush(stdout);
  }
  return 0;
}
