/* Small situations for a tracer to meet. The first argument names one. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <hookline/hook.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "call_filter.h"

HOOKLINE_HOOK(app, tick, (const char*, who));
HOOKLINE_HOOK(app, view, (hookline_str, text));
HOOKLINE_HOOK(app, busy, hot);
HOOKLINE_SPAN(app, work, (const char*, what), (hookline_amount, bytes));
HOOKLINE_SPAN(app, request, (hookline_amount, sent), (int, status, at_end, label));

static char** arguments;

static void tick(const char* who, long times) {
  while (times-- > 0) HOOKLINE_FIRE(app_tick, who);
}

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static hookline_token begin(const char* what) {
  return HOOKLINE_BEGIN(app_work, what, hookline_amount_of(2));
}

static void ticks(void) {
  tick("main", 1000);
  HOOKLINE_FIRE(app_busy);
}

static void recurse(int depth) {
  const hookline_token token = begin("recursive");
  if (depth > 1) recurse(depth - 1);
  HOOKLINE_END(app_work, token);
}

static void* work_on_thread(void* unused) {
  for (int round = 0; round < 5000; ++round) recurse(4);
  return unused;
}

static void threads(void) {
  pthread_t all[4];
  for (int index = 0; index < 4; ++index) pthread_create(&all[index], NULL, work_on_thread, NULL);
  recurse(20000);
  for (int index = 0; index < 4; ++index) pthread_join(all[index], NULL);
}

/* Prints bounds for each span, from the clock outside its probes and inside them. */
static void timed(void) {
  for (long round = 1; round <= 200; ++round) {
    const long before = now_ns();
    const hookline_token token = begin("timed");
    const long first = now_ns();
    while (now_ns() - first < round * round * 100) {
    }
    const long last = now_ns();
    HOOKLINE_END(app_work, token);
    printf("%ld %ld\n", last - first, now_ns() - before);
  }
}

static void* abandon(void* unused) {
  begin("thread_exit");
  return unused;
}

static void disorder(void) {
  static jmp_buf escape;
  const hookline_token outer = begin("outer");
  usleep(30000);
  if (setjmp(escape) == 0) {
    begin("longjmp");
    longjmp(escape, 1);
  }
  const hookline_token overlapping = begin("overlapping");
  HOOKLINE_END(app_work, outer);
  usleep(10000);
  HOOKLINE_END(app_work, overlapping);
  pthread_t thread;
  pthread_create(&thread, NULL, abandon, NULL);
  pthread_join(thread, NULL);
}

static void abandon_spans(long count) {
  while (count-- > 0) begin("abandoned");
}

static void abandon_many(void) {
  abandon_spans(70000);
  sleep(2);
  recurse(10);
}

static void requests(void) {
  for (int round = 0; round < 10; ++round) {
    const hookline_token token = HOOKLINE_BEGIN(app_request, hookline_amount_of(round));
    if (round < 9) HOOKLINE_END(app_request, token, round < 6 ? 200 : 404);
  }
}

/* One buffer holds every label in turn. */
static void make_labels(long count) {
  char label[32];
  for (long number = 0; number < count; ++number) {
    (void)snprintf(label, sizeof label, "label %ld", number);
    tick(label, 1);
  }
}

static void flood(void) { make_labels(strtol(arguments[2], NULL, 10)); }

static void echo(void) {
  for (char** word = arguments + 2; *word != NULL; ++word) {
    tick(*word, 1);
    HOOKLINE_FIRE(app_view, hookline_str_of(*word));
  }
}

static void untouched(void) {
  const char* text = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(arguments[2], O_RDONLY), 0);
  tick(text, 1);
}

static void map_vanished_files(long count) {
  while (count-- > 0) {
    const int file = memfd_create("code", 0);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED) abort();
    close(file);
  }
}

static void workers(void) {
  tick("parent", 10);
  for (int worker = 1; worker <= 3; ++worker) {
    if (fork() != 0) continue;
    tick("worker", 100L * worker);
    _exit(0);
  }
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) abort();
  }
}

static void fork_briefly(long children) {
  for (; children > 0; --children) {
    if (fork() != 0) {
      wait(NULL);
      continue;
    }
    tick("brief", 1);
    _exit(0);
  }
}

static void raw_fork(void) {
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    tick("child", 1);
    _exit(0);
  }
  wait(NULL);
}

static void* execute_rest(void* unused) {
  execv(arguments[2], arguments + 2);
  return unused;
}

static void exec_here(void) {
  tick("before", 5);
  execute_rest(NULL);
}

static void exec_on_thread(void) {
  tick("before", 5);
  pthread_t thread;
  pthread_create(&thread, NULL, execute_rest, NULL);
  pthread_join(thread, NULL);
}

static void* outlive(void* leader) {
  pthread_join(*(pthread_t*)leader, NULL);
  usleep(20000); /* the join returns before the kernel has done with the thread */
  tick("orphan", 1);
  return NULL;
}

static void leader_leaves(void) {
  static pthread_t leader;
  leader = pthread_self();
  pthread_t thread;
  pthread_create(&thread, NULL, outlive, &leader);
  pthread_exit(NULL);
}

static void* plugin_function(const char* name) {
  return dlsym(dlopen(arguments[2], RTLD_NOW), name);
}

static void load(void) { ((void (*)(void))plugin_function("fire_from_module"))(); }

static void unload(void) {
  for (void* handle = NULL; (handle = dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD)) != NULL;) {
    dlclose(handle);
    dlclose(handle);
  }
}

static bool plugin_is_traced(void) {
  return ((bool (*)(void))plugin_function("module_is_traced"))();
}

static void strict_seccomp(void) {
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
  tick("sandboxed", 1000);
  syscall(SYS_exit, 0);
}

static void answer_call_with(unsigned number, unsigned action) {
  const struct sock_fprog* filter = FILTER_ANSWERING(number, action);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  /* Through a pointer, where no stand-in for a libc function could see it. */
  long (*volatile call)(long, ...) = syscall;
  if (call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter) != 0) abort();
}

static void forbid(unsigned number) { answer_call_with(number, SECCOMP_RET_KILL_PROCESS); }

static void exec_without_bpf(void) {
  answer_call_with(SYS_bpf, SECCOMP_RET_ERRNO | EPERM);
  execute_rest(NULL);
}

static void sandboxed_fork(void) {
  forbid(SYS_openat);
  int status = 1;
  if (fork() == 0) _exit(0);
  wait(&status);
  _exit(status != 0);
}

static void sandboxed_load(void) {
  forbid(SYS_socket);
  load();
}

static void exec_without_capset(void) {
  answer_call_with(SYS_capset, SECCOMP_RET_ERRNO | EPERM);
  execute_rest(NULL);
}
static void load_without_network(void) {
  if (unshare(CLONE_NEWNET) == 0) load();
}

static void sandboxed_exec(void) {
  forbid(SYS_socket);
  execute_rest(NULL);
}

static void* tick_on_thread(void* times) {
  tick("thread", *(long*)times);
  return NULL;
}

static void* obey_on_thread(void* unused);

/* This thread ends, and a new one obeys. */
static void hand_over(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, obey_on_thread, NULL);
  puts("handed over");
  (void)fflush(stdout);
  pthread_exit(NULL);
}

/* Obeys lines of input, and answers each with the state of a gate. */
static void obey(void) {
  char line[64];
  hookline_token open_span = {0};
  while (fgets(line, sizeof line, stdin) != NULL) {
    long times = strtol(line + 1, NULL, 10);
    pthread_t thread;
    if (line[0] == 't') tick("main", times);
    if (line[0] == 'n' && pthread_create(&thread, NULL, tick_on_thread, &times) == 0)
      pthread_join(thread, NULL);
    if (line[0] == 'b') open_span = begin("open");
    if (line[0] == 'e') HOOKLINE_END(app_work, open_span);
    if (line[0] == 'm') make_labels(times);
    if (line[0] == 'l') load();
    if (line[0] == 'f') workers();
    if (line[0] == 's') forbid(SYS_openat);
    if (line[0] == 'a') echo();
    if (line[0] == 'r') requests();
    if (line[0] == 'v') map_vanished_files(times);
    if (line[0] == 'w') recurse((int)times);
    if (line[0] == 'i') timed();
    if (line[0] == 'k') fork_briefly(times);
    if (line[0] == 'd') disorder();
    if (line[0] == 'o') abandon_spans(times);
    if (line[0] == 'x') execute_rest(NULL);
    if (line[0] == 'y') exec_on_thread();
    if (line[0] == 'u') unload();
    if (line[0] == 'c' && fork() != 0) wait(NULL); /* the child obeys, until it is told to quit */
    if (line[0] == 'q') _exit(0);
    if (line[0] == 'h') hand_over();
    puts((line[0] == 'p' ? plugin_is_traced() : HOOKLINE_ENABLED(app_tick)) ? "on" : "off");
    (void)fflush(stdout);
  }
}

static void* obey_on_thread(void* unused) {
  obey();
  return unused;
}

static void obey_on_old_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, obey_on_thread, NULL);
  pthread_join(thread, NULL);
}

#define CASE(function) \
  if (strcmp(words[1], #function) == 0) return (function)(), 0

int main(int count, char** words) {
  arguments = words;
  if (count < 2) return 64;
  CASE(ticks);
  CASE(threads);
  CASE(timed);
  CASE(disorder);
  CASE(abandon_many);
  CASE(requests);
  CASE(flood);
  CASE(echo);
  CASE(untouched);
  CASE(workers);
  CASE(raw_fork);
  CASE(exec_here);
  CASE(exec_on_thread);
  CASE(leader_leaves);
  CASE(load);
  CASE(strict_seccomp);
  CASE(sandboxed_fork);
  CASE(sandboxed_exec);
  CASE(exec_without_bpf);
  CASE(exec_without_capset);
  CASE(sandboxed_load);
  CASE(load_without_network);
  CASE(obey);
  CASE(obey_on_old_thread);
  return 64;
}
