/* Preloaded into the collector, it answers as a kernel does that has skipped the program on forks.
 */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <string.h>

int bpf_obj_get_info_by_fd(int descriptor, void* info, __u32* size) {
  int (*real)(int, void*, __u32*) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "bpf_obj_get_info_by_fd");
  const int result = real(descriptor, info, size);
  struct bpf_prog_info* program = info;
  if (result == 0 && *size == sizeof *program && strcmp(program->name, "on_fork") == 0)
    program->recursion_misses = 1000000;
  return result;
}
