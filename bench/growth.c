/* growth methods N: calls that many methods. growth processes N: forks that many, which each fire.
 * It then prints a line, and ends with its input. */
#include <hookline/vm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NAME_BYTES = 64, MOST_METHODS = 50000, METHODS_OF_A_CLASS = 10 };

static void call_methods(long count) {
  static char names[MOST_METHODS][NAME_BYTES];
  hookline_token open[METHODS_OF_A_CLASS];
  for (long first = 0; first < count && first < MOST_METHODS; first += METHODS_OF_A_CLASS) {
    for (long depth = 0; depth < METHODS_OF_A_CLASS; ++depth) {
      char* name = names[first + depth];
      if (snprintf(name, NAME_BYTES, "com.example.Class%ld.method%ld", first, depth) < 0) abort();
      open[depth] = HOOKLINE_BEGIN(vm_method, hookline_symbol_of(name));
    }
    for (long depth = METHODS_OF_A_CLASS; depth-- > 0;) HOOKLINE_END(vm_method, open[depth]);
  }
}

static void fork_processes(long count) {
  int fired[2];
  char byte = 0;
  if (pipe(fired) != 0) abort();
  for (; count > 0; --count) {
    if (fork() == 0) {
      HOOKLINE_END(vm_gc_pause, HOOKLINE_BEGIN(vm_gc_pause));
      _exit(write(fired[1], &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 0);
    }
    if (read(fired[0], &byte, 1) != 1) abort();
  }
}

int main(int count, char** words) {
  if (count != 3) return 2;
  (strcmp(words[1], "methods") == 0 ? call_methods : fork_processes)(strtol(words[2], NULL, 10));
  if (puts("done") < 0 || fflush(stdout) != 0) return 1;
  while (getchar() != EOF || wait(NULL) > 0) {
  }
}
