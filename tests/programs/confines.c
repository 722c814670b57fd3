/* confines HOW [METHODS]: fires hooks, confines itself, fires them again, and says how many spans
 * and calls it has fired. Before it confines itself, it fires a further batch for each `f` on its
 * input and answers with a line. Afterwards it calls METHODS methods that have other names, once
 * each.
 *
 * With -DREAL_CLOCK_CALL, its clock_gettime is a system call, as on a machine whose clock has no
 * vDSO. -DWITH_LIBSECCOMP adds the ways that need that library.
 *
 * Two ways are left out unless they are asked for, because their code alone costs a program its
 * clock. -DASSEMBLY=ARGUMENTS adds `by_assembly`, which makes that system call without libc.
 * -DSAVED=ADDRESS with -DCALL=ARGUMENTS adds `by_pointer`, which calls an address that the program
 * saved when it started. */
#include <dlfcn.h>
#include <hookline/vm.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_LIBSECCOMP
#include <seccomp.h>
#endif

HOOKLINE_SPAN(app, work, (int, n));

enum { BATCH = 200, MOST_METHODS = 20000 };

static long fired;
static long methods;
static char names[MOST_METHODS][8];

#ifdef REAL_CLOCK_CALL
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec* time) {
  return (int)syscall(SYS_clock_gettime, clock, time);
}
#endif

static void require(bool holds) {
  if (!holds) _exit(3);
}

static void fire(void) {
  for (int round = 0; round < BATCH; ++round) {
    HOOKLINE_SCOPE(app_work, round);
    HOOKLINE_SCOPE(vm_method, hookline_symbol_of("known"));
  }
  __atomic_add_fetch(&fired, BATCH, __ATOMIC_RELAXED);
}

static void tell(void) {
  char line[32];
  const int size = snprintf(line, sizeof line, "fired: %ld\n", fired);
  require(write(STDOUT_FILENO, line, (size_t)size) == size);
}

static struct sock_fprog* killing_filter(void) {
#define ALLOW(call)                                      \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
  static struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(write),
                                      ALLOW(exit), ALLOW(exit_group),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  static struct sock_fprog filter = {sizeof code / sizeof *code, code};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  return &filter;
}

static void strict_by_prctl(void) { require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0); }

static void strict_by_syscall(void) {
  require(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, 0) == 0);
}

/* A kernel for arm64 may not know this request, and then the counter stays. */
static void tsc_by_prctl(void) { prctl(PR_SET_TSC, PR_TSC_SIGSEGV); }

static void tsc_by_syscall(void) { syscall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV); }

char looked_up[] = "prctl"; /* not a constant, so that the code does not give it away */

static void tsc_by_dlsym(void) {
  int (*const found)(int, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), looked_up);
  found(PR_SET_TSC, PR_TSC_SIGSEGV);
}

static void* fire_on_thread(void* unused) {
  fire();
  return unused;
}

static void run_thread(void* (*body)(void*)) {
  pthread_t thread = 0;
  require(pthread_create(&thread, NULL, body, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void* ban_and_bequeath(void* unused) {
  fire();
  tsc_by_prctl();
  fire();
  run_thread(fire_on_thread);
  return unused;
}

static void tsc_on_thread(void) { run_thread(ban_and_bequeath); }

/* This thread gives up its clock at the start, before any collector has come. */
static pthread_t early_thread;
static pthread_barrier_t meeting;

static void* ban_and_wait(void* unused) {
  tsc_by_prctl();
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
  return fire_on_thread(unused);
}

static void start_early_thread(void) {
  pthread_barrier_init(&meeting, NULL, 2);
  require(pthread_create(&early_thread, NULL, ban_and_wait, NULL) == 0);
  pthread_barrier_wait(&meeting);
}

static void tsc_on_early_thread(void) {
  pthread_barrier_wait(&meeting);
  pthread_join(early_thread, NULL);
}

static void filter_by_prctl(void) {
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, killing_filter()) == 0);
}

#ifndef INLINING
#define INLINING always_inline
#endif

__attribute__((INLINING)) static inline long call_kernel(long number, long a, long b, long c) {
#ifdef __x86_64__
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
  return number;
#else
  register long which __asm__("x8") = number;
  register long result __asm__("x0") = a;
  register long second __asm__("x1") = b;
  register long third __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(result) : "r"(which), "r"(second), "r"(third) : "memory");
  return result;
#endif
}

/* No stand-in can see this one, and neither can a scan of the code. */
static void filter_by_assembly(void) {
  static volatile long number = SYS_seccomp;
  require(call_kernel(number, SECCOMP_SET_MODE_FILTER, 0, (long)killing_filter()) == 0);
}

#ifdef ASSEMBLY
static void by_assembly(void) { call_kernel(ASSEMBLY, 0); }
#endif

#ifdef SAVED
void* table[] = {
#ifdef IN_TABLE
    IN_TABLE,
#endif
    NULL};
static long (*volatile saved)(long, ...);

static void by_pointer(void) { saved(CALL, 0); }
#endif

/* Another thread confines this one, in the middle of its firing. */
static bool is_confined;

static void* confine_all(void* unused) {
  require(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                  killing_filter()) == 0);
  __atomic_store_n(&is_confined, true, __ATOMIC_RELEASE);
  syscall(SYS_exit, 0);
  return unused;
}

static bool has_created;

static void* confine_all_when_created(void* unused) {
  while (!__atomic_load_n(&has_created, __ATOMIC_ACQUIRE)) {
  }
  return confine_all(unused);
}

static void filter_from_another_thread(void) {
  pthread_t thread = 0;
  require(pthread_create(&thread, NULL, confine_all_when_created, NULL) == 0);
  __atomic_store_n(&has_created, true, __ATOMIC_RELEASE);
  while (!__atomic_load_n(&is_confined, __ATOMIC_ACQUIRE)) fire();
}

#ifdef WITH_LIBSECCOMP
/* The library comes after the lane has opened. */
static void filter_by_libseccomp(void) {
  void* library = dlopen("libseccomp.so.2", RTLD_NOW);
  require(library != NULL);
#define FOUND(function) ((__typeof__(function)*)dlsym(library, #function))
  scmp_filter_ctx filter = FOUND(seccomp_init)(SCMP_ACT_KILL_PROCESS);
  const int allowed[] = {SYS_write, SYS_exit, SYS_brk};
  for (int index = 0; index < 3; ++index)
    require(FOUND(seccomp_rule_add)(filter, SCMP_ACT_ALLOW, allowed[index], 0) == 0);
  require(FOUND(seccomp_load)(filter) == 0);
}
#endif

static void lock_memory(void) { require(mlockall(MCL_CURRENT | MCL_FUTURE) == 0); }

static void limit_address_space(void) {
  const rlim_t limit = 64 << 20;
  require(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
}

static void nothing(void) {}

/* The full stops keep the names of libc's functions out of this program's constants. */
static void (*way_named(const char* name))(void) {
  static const struct {
    const char* name;
    void (*run)(void);
  } ways[] = {
#define WAY(name) {#name ".", name}
#ifdef WITH_LIBSECCOMP
      WAY(filter_by_libseccomp),
#endif
#ifdef ASSEMBLY
      WAY(by_assembly),
#endif
#ifdef SAVED
      WAY(by_pointer),
#endif
      WAY(strict_by_prctl),
      WAY(strict_by_syscall),
      WAY(tsc_by_prctl),
      WAY(tsc_by_syscall),
      WAY(tsc_by_dlsym),
      WAY(tsc_on_thread),
      WAY(tsc_on_early_thread),
      WAY(filter_by_prctl),
      WAY(filter_by_assembly),
      WAY(filter_from_another_thread),
      WAY(lock_memory),
      WAY(limit_address_space),
      WAY(nothing)};
  for (size_t index = 0; index < sizeof ways / sizeof *ways; ++index) {
    if (strncmp(ways[index].name, name, strlen(ways[index].name) - 1) == 0) return ways[index].run;
  }
  abort();
}

int main(int count, char** words) {
  void (*const confine)(void) = way_named(words[1]);
  methods = count > 2 ? strtol(words[2], NULL, 0) : 0;
  require(methods <= MOST_METHODS);
  for (long index = 0; index < methods; ++index)
    (void)snprintf(names[index], sizeof names[index], "m%d", (int)(index % MOST_METHODS));
#ifdef SAVED
  saved = (long (*)(long, ...))(void*)SAVED;
#endif
  if (confine == tsc_on_early_thread) start_early_thread();
  for (char order[2]; read(STDIN_FILENO, order, sizeof order) == sizeof order && *order != 'c';) {
    if (*order == 'f') fire();
    tell();
  }
  fire();
  {
    HOOKLINE_SCOPE(app_work, -1);
    HOOKLINE_SCOPE(vm_method, hookline_symbol_of("known"));
    ++fired;
    confine();
  }
  for (long index = 0; index < methods; ++index) {
    HOOKLINE_SCOPE(vm_method, hookline_symbol_of(names[index]));
  }
  fire();
  { HOOKLINE_SCOPE(vm_gc_pause); }
  if (confine == limit_address_space) {
    void* volatile block = malloc(32 << 20);
    require(block != NULL);
    free(block);
  }
  tell();
  syscall(SYS_exit, 0);
}
