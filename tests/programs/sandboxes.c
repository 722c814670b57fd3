/* sandboxes exec PROGRAM [WORD...]: executes the program, for which a call of getegid is fatal.
 * sandboxes load PLUGIN: loads the plugin, makes opening a file fatal, and then looks up its main.
 * sandboxes then PROGRAM [WORD...]: only executes the program. */
#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "call_filter.h"

int main(int count, char** words) {
  if (count < 3) return 2;
  if (strcmp(words[1], "load") == 0) {
    void* plugin = dlopen(words[2], RTLD_NOW);
    forbid_by_prctl(SYS_openat);
    return dlsym(plugin, "main") == NULL;
  }
  if (strcmp(words[1], "exec") == 0) forbid_by_prctl(SYS_getegid);
  return execv(words[2], words + 2);
}
