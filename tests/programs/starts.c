/* starts [root=FOLDER] [confined] [small_stack] WAY... -- PROGRAM
 *
 * Starts PROGRAM once in each of libc's ways that is named, and prints each status. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "call_filter.h"

static int is(const char* word, const char* name) { return strcmp(word, name) == 0; }

/* As a judge's sandbox does: the program may be executed, but opening a file is fatal. */
static void forbid_opening(void) {
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, FILTER_FORBIDDING(SYS_openat)) != 0)
    exit(2);
}

static void execute(const char* way, char* path) {
  char* name = strrchr(path, '/') + 1;
  char* words[] = {name, "word", NULL};
  if (is(way, "execve")) execve(path, words, environ);
  if (is(way, "execv")) execv(path, words);
  if (is(way, "execvp")) execvp(name, words);
  if (is(way, "execvpe")) execvpe(name, words, environ);
  if (is(way, "execl")) execl(path, name, "word", NULL);
  if (is(way, "execlp")) execlp(name, name, "word", NULL);
  if (is(way, "execle")) execle(path, name, "word", NULL, environ);
  if (is(way, "fexecve")) fexecve(open(path, O_RDONLY), words, environ);
  if (is(way, "execveat")) execveat(AT_FDCWD, path, words, environ, 0);
  if (is(way, "SYS_execve")) syscall(SYS_execve, path, words, environ);
  if (is(way, "SYS_execveat")) syscall(SYS_execveat, AT_FDCWD, path, words, environ, 0);
  _exit(127);
}

static int start(const char* way, char* path) {
  char* words[] = {strrchr(path, '/') + 1, "word", NULL};
  pid_t child = 0;
  if (is(way, "system")) return system(path);
  if (is(way, "popen")) return pclose(popen(path, "w"));
  if (is(way, "posix_spawn")) {
    posix_spawn(&child, path, NULL, NULL, words, environ);
  } else if (is(way, "posix_spawnp")) {
    posix_spawnp(&child, words[0], NULL, NULL, words, environ);
  } else if ((child = fork()) == 0) {
    execute(way, path);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

static char* program;

static void* start_and_tell(void* way) {
  const int status = start(way, program);
  printf("%s: %d\n", (char*)way, status);
  return fflush(stdout) == 0 ? NULL : way;
}

static void start_on_small_stack(char* way) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN + 16384);
  pthread_t thread = 0;
  if (pthread_create(&thread, &attributes, start_and_tell, way) != 0) exit(2);
  pthread_join(thread, NULL);
}

int main(int count, char** words) {
  int has_small_stack = 0;
  program = words[count - 1];
  for (int index = 1; index < count - 2; ++index) {
    if (strncmp(words[index], "root=", 5) == 0) {
      if (chroot(words[index] + 5) != 0 || chdir("/") != 0) return 2;
    } else if (is(words[index], "confined")) {
      forbid_opening();
    } else if (is(words[index], "small_stack")) {
      has_small_stack = 1;
    } else if (has_small_stack) {
      start_on_small_stack(words[index]);
    } else {
      start_and_tell(words[index]);
    }
  }
  return 0;
}
