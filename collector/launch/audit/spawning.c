/* These may run in a signal handler or after vfork, as libc's own may, so they take no lock, and
 * allocate nothing that must be freed. */
#include "launch/audit/spawning.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdarg.h>

#include "launch/audit/objects.h"
#include "launch/audit/passing.h"
#include "launch/audit/room.h"
#include "launch/audit/system.h"
#include "launch/audit/waiting.h"

enum { MAX_POINTERS_ON_STACK = 256 };

typedef char* const* text_list;
typedef int spawn_function(int*, const char*, const void*, const void*, text_list, text_list);

static struct {
  int (*fork)(void);
  int (*prctl)(int, ...);
  long (*syscall)(long, ...);
  int (*execve)(const char*, text_list, text_list);
  int (*execvpe)(const char*, text_list, text_list);
  int (*execveat)(int, const char*, text_list, text_list, int);
  int (*fexecve)(int, text_list, text_list);
  spawn_function *posix_spawn, *posix_spawnp;
  int (*system)(const char*);
  void* (*popen)(const char*, const char*);
  int (*setenv)(const char*, const char*, int);
  int (*unsetenv)(const char*);
  any_function execv, execvp, execl, execlp, execle;
} real;

static char*** libc_environment;

/* A program can have its own copy of `environ`, so only libc's GOT says where the variable is. */
void find_environment(const struct link_map* libc) {
  void* variable = find_symbol(libc, "__environ");
  void** slot = find_slot(libc, variable);
  libc_environment = slot != NULL ? *slot : variable;
}

static text_list own_environment(void) {
  return libc_environment != NULL ? *libc_environment : NULL;
}

static struct hl_program at_path(const char* path) {
  return (struct hl_program){path, AT_FDCWD, NULL};
}

static struct hl_program on_path(const char* name) { return hl_on_path(name, own_environment()); }

/* A confined process can check nothing, so it withholds the library. Its programs could not wait
 * for their probes anyway. */
static bool must_withhold(struct hl_program program, text_list words, text_list environment) {
  return is_confined || hl_must_withhold(program, words, environment);
}

/* A macro, because the new environment usually lives on the caller's stack. */
#define ADAPT_TO(program, words, environment)                                                \
  const size_t size =                                                                        \
      must_withhold(program, words, environment) ? hl_room_for_copy(environment) : 0;        \
  char** const large_room = size > MAX_POINTERS_ON_STACK ? room_of_this_thread(size) : NULL; \
  char* room[large_room != NULL ? 1 : size + 1];                                             \
  if (size != 0)                                                                             \
  environment = hl_without_library(environment, large_room != NULL ? large_room : room)

static int our_execve(const char* path, text_list words, text_list environment) {
  ADAPT_TO(at_path(path), words, environment);
  return real.execve(path, words, environment);
}

static int our_execvpe(const char* name, text_list words, text_list environment) {
  ADAPT_TO(on_path(name), words, environment);
  return real.execvpe(name, words, environment);
}

static int our_execveat(int folder, const char* path, text_list words, text_list environment,
                        int flags) {
  ADAPT_TO(((struct hl_program){path, folder, NULL}), words, environment);
  return real.execveat(folder, path, words, environment, flags);
}

static int our_fexecve(int file, text_list words, text_list environment) {
  ADAPT_TO(((struct hl_program){"", file, NULL}), words, environment);
  return real.fexecve(file, words, environment);
}

static int our_posix_spawn(int* pid, const char* path, const void* actions, const void* attributes,
                           text_list words, text_list environment) {
  ADAPT_TO(at_path(path), words, environment);
  return real.posix_spawn(pid, path, actions, attributes, words, environment);
}

static int our_posix_spawnp(int* pid, const char* name, const void* actions, const void* attributes,
                            text_list words, text_list environment) {
  ADAPT_TO(on_path(name), words, environment);
  return real.posix_spawnp(pid, name, actions, attributes, words, environment);
}

static int our_execv(const char* path, text_list words) {
  return our_execve(path, words, own_environment());
}

static int our_execvp(const char* name, text_list words) {
  return our_execvpe(name, words, own_environment());
}

static int execute_list(int (*execute)(const char*, text_list, text_list), const char* path,
                        char* first, va_list rest, bool has_environment) {
  size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  while (va_arg(counted, char*) != NULL) ++count;
  va_end(counted);
  char* words[count + 1];
  words[0] = first;
  for (size_t index = 1; index <= count; ++index) words[index] = va_arg(rest, char*);
  return execute(path, words, has_environment ? va_arg(rest, text_list) : own_environment());
}

#define DEFINE_LIST_FORM(name, execute, has_environment)                          \
  static int name(const char* path, char* first, ...) {                           \
    va_list rest;                                                                 \
    va_start(rest, first);                                                        \
    const int result = execute_list(execute, path, first, rest, has_environment); \
    va_end(rest);                                                                 \
    return result;                                                                \
  }

DEFINE_LIST_FORM(our_execl, our_execve, false)
DEFINE_LIST_FORM(our_execlp, our_execvpe, false)
DEFINE_LIST_FORM(our_execle, our_execve, true)

/* system and popen take no environment, so the process's own must change. */
__attribute__((noinline)) static void prepare_for_shell(const char* command) {
  text_list environment = own_environment();
  char* const words[] = {"sh", "-c", (char*)command, NULL};
  ADAPT_TO(at_path("/bin/sh"), words, environment);
  if (size == 0) return;
  const char* list = value_of(environment, HL_AUDITORS);
  list != NULL ? real.setenv("LD_AUDIT", list, 1) : real.unsetenv("LD_AUDIT");
}

static int our_system(const char* command) {
  prepare_for_shell(command);
  return real.system(command);
}

static void* our_popen(const char* command, const char* mode) {
  prepare_for_shell(command);
  return real.popen(command, mode);
}

static int our_fork(void) { return fork_and_wait(real.fork); }

static long note_confinement(long result) {
  if (result >= 0) is_confined = true;
  return result;
}

static int our_prctl(int option, long a, long b, long c, long d) {
  if (option == PR_SET_SECCOMP) return (int)note_confinement(real.prctl(option, a, b, c, d));
  return real.prctl(option, a, b, c, d);
}

__attribute__((noinline)) static long execute_by_number(long number, long a, long b, long c, long d,
                                                        long e) {
  if (number == SYS_execve) return our_execve((const char*)a, (text_list)b, (text_list)c);
  text_list environment = (text_list)d;
  ADAPT_TO(((struct hl_program){(const char*)b, (int)a, NULL}), (text_list)c, environment);
  return real.syscall(SYS_execveat, a, b, c, environment, e);
}

/* libseccomp comes this way. Any other call is passed on by a jump, and leaves no frame of ours. */
static long our_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if ((number == SYS_seccomp && (unsigned)a <= SECCOMP_SET_MODE_FILTER) ||
      (number == SYS_prctl && (int)a == PR_SET_SECCOMP))
    return note_confinement(real.syscall(number, a, b, c, d, e, f));
  if (number == SYS_execve || number == SYS_execveat)
    return execute_by_number(number, a, b, c, d, e);
  return real.syscall(number, a, b, c, d, e, f);
}

#define STAND_IN(function) \
  { LIBC, #function, (any_function)our_##function, &real.function, NULL }

const struct stand_in spawning_stand_ins[] = {STAND_IN(fork),
                                              STAND_IN(prctl),
                                              STAND_IN(syscall),
                                              STAND_IN(execve),
                                              STAND_IN(execvpe),
                                              STAND_IN(execveat),
                                              STAND_IN(fexecve),
                                              STAND_IN(posix_spawn),
                                              STAND_IN(posix_spawnp),
                                              STAND_IN(execv),
                                              STAND_IN(execvp),
                                              STAND_IN(execl),
                                              STAND_IN(execlp),
                                              STAND_IN(execle),
                                              STAND_IN(system),
                                              STAND_IN(popen),
                                              {LIBC, "setenv", NULL, &real.setenv, NULL},
                                              {LIBC, "unsetenv", NULL, &real.unsetenv, NULL},
                                              {NULL, NULL, NULL, NULL, NULL}};
