/* Loads the libraries that its arguments name, and unloads them while it forks.
 *
 * libc runs a fork handler without its lock, so another thread may unload a library meanwhile. Here
 * a handler does that itself, which makes the moment certain. It prints how many were unloaded. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void* libraries[8];

static void unload(void) {
  for (void** library = libraries; *library != NULL; ++library) dlclose(*library);
}

int main(int count, char** paths) {
  for (int index = 1; index < count; ++index) {
    if ((libraries[index - 1] = dlopen(paths[index], RTLD_NOW)) == NULL) abort();
  }
  pthread_atfork(unload, NULL, NULL);
  if (fork() == 0) _exit(0);
  int status = 1;
  wait(&status);
  int unloaded = 0;
  for (int index = 1; index < count; ++index)
    unloaded += dlopen(paths[index], RTLD_NOW | RTLD_NOLOAD) == NULL;
  printf("%d\n", unloaded);
  return status != 0;
}
