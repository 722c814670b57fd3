/* runs_plugin FILE ARGUMENT...: has a hook of its own, and then runs the `main` of a plugin. */
#include <dlfcn.h>
#include <hookline/hook.h>

HOOKLINE_HOOK(host, started);

int main(int count, char** words) {
  HOOKLINE_FIRE(host_started);
  int (*run)(int, char**) = NULL;
  *(void**)&run = dlsym(dlopen(words[1], RTLD_NOW), "main");
  return run(count - 1, words + 1);
}
