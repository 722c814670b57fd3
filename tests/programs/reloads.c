/* A runtime as a plugin, with its own copy of the lane. As a program, it is the host: for each line
 * of its input it runs, closes and loads the plugin 20 times, and then gives its account. */
#ifndef AS_PROGRAM
#define HOOKLINE_IMPLEMENTATION
#include <hookline.h>

/* Returns how often it has run since it was loaded. */
int run(void) {
  static int runs;
  const char* name = hookline_intern("work", 4);
  for (int call = 0; call < 500; ++call) {
    HOOKLINE_SCOPE(vm_method, hookline_symbol_of(name));
  }
  hookline_retire(name);
  return ++runs;
}
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>

static int count_descriptors(void) {
  int count = 0;
  for (int number = 0; number < 1024; ++number) count += fcntl(number, F_GETFD) >= 0;
  return count;
}

int main(int count, char** arguments) {
  void* plugin = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  for (char line[16]; plugin != NULL && fgets(line, sizeof line, stdin) != NULL;) {
    int runs = 0;
    for (int load = 0; load < 20; ++load) {
      runs = ((int (*)(void))dlsym(plugin, "run"))();
      dlclose(plugin);
      plugin = dlopen(arguments[1], RTLD_NOW);
    }
    printf("%d %d %zu\n", runs, count_descriptors(), mallinfo2().uordblks);
    fflush(stdout);
  }
  return 0;
}
#endif
