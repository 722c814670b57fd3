/* A runtime for the fast lane. It obeys its arguments, or else the lines of its input. A command is
 * a name and up to two numbers, and is answered by a line that says whether the hooks are on. */
#include <fcntl.h>
#include <hookline/c_api.h>
#include <hookline/vm.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

HOOKLINE_HOOK(heap, freed, (hookline_str, kind, label));

#define METHOD(name) HOOKLINE_SCOPE(vm_method, hookline_symbol_of(name))

static long first;
static long second;
static volatile long progress;
static volatile bool stopping;
static pthread_t background;

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void account(const char* what, long number) { printf("%s: %ld\n", what, number); }

static void leaf(void) { METHOD("leaf"); }

static void branch(void) {
  METHOD("branch");
  for (int round = 0; round < 3; ++round) leaf();
}

static void* call_on_thread(void* unused) {
  for (long round = 0; round < first / 4; ++round) branch();
  return unused;
}

static void calls(void) { call_on_thread(NULL); }

static void threads(void) {
  pthread_t all[8];
  for (long index = 0; index < second; ++index)
    pthread_create(&all[index], NULL, call_on_thread, NULL);
  for (long index = 0; index < second; ++index) pthread_join(all[index], NULL);
}

static pthread_barrier_t all_there;

static void* call_in_crowd(void* unused) {
  pthread_barrier_wait(&all_there);
  call_on_thread(unused);
  pthread_barrier_wait(&all_there);
  return unused;
}

/* Its threads all make their first calls at once. */
static void crowd(void) {
  pthread_t all[1000];
  pthread_barrier_init(&all_there, NULL, (unsigned)second);
  for (long index = 0; index < second; ++index)
    pthread_create(&all[index], NULL, call_in_crowd, NULL);
  for (long index = 0; index < second; ++index) pthread_join(all[index], NULL);
}

static void relay(void) {
  for (long left = second; left > 0; --left) {
    pthread_create(&background, NULL, call_on_thread, NULL);
    pthread_join(background, NULL);
  }
}

static void* call_until_stopped(void* unused) {
  for (; !stopping; ++progress) leaf();
  return unused;
}

static void begin_load(void) { pthread_create(&background, NULL, call_until_stopped, NULL); }

static void end_load(void) {
  stopping = true;
  pthread_join(background, NULL);
}

static void tell_progress(void) { printf("%ld ", progress); }

static void work_for(long microseconds) {
  for (const long start = now_ns(); now_ns() - start < microseconds * 1000;) {
  }
}

/* It gives its own account of what the two methods took. */
static void timed(void) {
  const long start = now_ns();
  long inside = 0;
  {
    METHOD("outer");
    for (long round = 0; round < first; ++round) {
      work_for(second);
      const long before = now_ns();
      {
        METHOD("inner");
        work_for(2 * second);
      }
      inside += now_ns() - before;
    }
  }
  account("outer", now_ns() - start);
  account("inner", inside);
}

static void descend(long depth) {
  METHOD(depth % 2 != 0 ? "odd" : "even");
  depth > 1 ? descend(depth - 1) : work_for(second);
}

static void recursion(void) {
  const long start = now_ns();
  descend(first);
  account("elapsed", now_ns() - start);
}

/* Every chain of callers is another. */
static void fan_out(long depth) {
  for (int side = 0; depth > 0 && side < 2; ++side) {
    METHOD(side == 0 ? "left" : "right");
    fan_out(depth - 1);
  }
}

static void many_paths(void) {
  const long start = now_ns();
  fan_out(first);
  account("elapsed", now_ns() - start);
}

static void many_methods(void) {
  char name[256];
  for (long number = 0; number < first; ++number) {
    const int size = snprintf(name, sizeof name, "%0*ld", (int)second, number);
    METHOD(hookline_intern(name, (size_t)size));
  }
}

/* Each collection frees a hundred kinds of object. */
static void collect(void) {
  char name[32];
  for (long round = 0; round < first; ++round) {
    HOOKLINE_SCOPE(vm_gc, hookline_str_of("young"));
    work_for(second);
    for (long number = 100 * round; number < 100 * (round + 1); ++number) {
      (void)snprintf(name, sizeof name, "Class%ld", number);
      HOOKLINE_FIRE(heap_freed, hookline_str_of(name));
    }
  }
}

static void disorder(void) {
  static jmp_buf escape;
  const hookline_token outer = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("outer"));
  if (setjmp(escape) == 0) {
    (void)HOOKLINE_BEGIN(vm_method, hookline_symbol_of("left by longjmp"));
    longjmp(escape, 1);
  }
  const hookline_token coroutine = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("coroutine"));
  HOOKLINE_END(vm_method, outer);
  leaf();
  usleep(10000);
  HOOKLINE_END(vm_method, coroutine);
}

static void on_alarm(int number) {
  METHOD("handler");
  progress += number == SIGALRM;
}

static void interrupted(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  calls();
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  account("handler", progress);
}

static void crash(void) { (void)raise(SIGKILL); }

static void wait_for_child(void) {
  int status = 1;
  if (wait(&status) < 0 || status != 0) _exit(1);
}

static void worker(void) {
  METHOD("parent");
  if (fork() == 0) {
    calls();
    _exit(0);
  }
  wait_for_child();
}

static void cloned_worker(void) {
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    calls();
    _exit(0);
  }
  wait_for_child();
}

/* It may fork, talk and end, and nothing else. */
static void sandbox(void) {
#define ALLOW(call)                                      \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                               ALLOW(read),
                               ALLOW(write),
                               ALLOW(clone),
                               ALLOW(set_robust_list),
                               ALLOW(wait4),
                               ALLOW(exit_group),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
            &(struct sock_fprog){sizeof code / sizeof *code, code}) != 0)
    abort();
}

static void harmless_filter(void) {
  struct sock_filter code = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &code}) != 0) abort();
}

static void strict(void) {
  {
    METHOD("across");
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    calls();
  }
  syscall(SYS_exit, 0);
}

static void hear(const hookline_event* event, void* count) { *(long*)count += event != NULL; }

static void listen_and_call(void) {
  long heard = 0;
  hookline_binding binding = 0;
  hookline_bind(hookline_find_path("vm::method"), hear, &heard, NULL, &binding);
  calls();
  hookline_dispose(binding);
  printf("%ld ", heard);
}

static uint32_t* find_lane(void) {
  char line[512];
  uintptr_t start = 0;
  FILE* maps = fopen("/proc/self/maps", "re");
  while (fgets(line, sizeof line, maps) != NULL) {
    if (strstr(line, "/memfd:hookline-lane") != NULL) start = strtoul(line, NULL, 16);
  }
  (void)fclose(maps);
  return (uint32_t*)start;
}

static void poke(void) { find_lane()[first / 4] = (uint32_t)second; }

/* A file of the lane's name, of that size, and with seals if asked. */
static void forge(void) {
  const int file = memfd_create("hookline-lane", MFD_ALLOW_SEALING);
  if (ftruncate(file, 1 << 25) != 0) abort();
  uint32_t* words = mmap(NULL, 1 << 25, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  words[0] = 0x656e616c;
  words[1] = 3;
  if (ftruncate(file, first) != 0 || (second != 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) != 0))
    abort();
}

static void close_descriptors(void) { closefrom(3); }

static void open_lowest(void) { account("descriptor", open("/dev/null", O_RDONLY)); }

static void nothing(void) {}

static void obey(const char* line) {
  static const struct {
    const char* name;
    void (*run)(void);
  } commands[] = {
#define COMMAND(name) {#name, name}
      COMMAND(calls),           COMMAND(threads),
      COMMAND(relay),           COMMAND(begin_load),
      COMMAND(end_load),        COMMAND(tell_progress),
      COMMAND(timed),           COMMAND(recursion),
      COMMAND(many_paths),      COMMAND(many_methods),
      COMMAND(disorder),        COMMAND(interrupted),
      COMMAND(crash),           COMMAND(worker),
      COMMAND(cloned_worker),   COMMAND(sandbox),
      COMMAND(harmless_filter), COMMAND(strict),
      COMMAND(listen_and_call), COMMAND(poke),
      COMMAND(forge),           COMMAND(close_descriptors),
      COMMAND(open_lowest),     COMMAND(nothing),
      COMMAND(collect),         COMMAND(crowd)};
  const size_t length = strcspn(line, " \n");
  char* rest = NULL;
  first = strtol(line + length, &rest, 0);
  second = strtol(rest, NULL, 0);
  for (size_t index = 0; index < sizeof commands / sizeof *commands; ++index) {
    if (strlen(commands[index].name) != length || strncmp(line, commands[index].name, length) != 0)
      continue;
    commands[index].run();
    puts(HOOKLINE_ENABLED(vm_method) ? "on" : "off");
    (void)fflush(stdout);
    return;
  }
  abort();
}

int main(int count, char** words) {
  static char buffers[2][256];
  (void)setvbuf(stdin, buffers[0], _IOFBF, sizeof buffers[0]);
  (void)setvbuf(stdout, buffers[1], _IOFBF, sizeof buffers[1]);
  for (int index = 1; index < count; ++index) obey(words[index]);
  for (char line[64]; count == 1 && fgets(line, sizeof line, stdin) != NULL;) obey(line);
  _exit(0);
}
