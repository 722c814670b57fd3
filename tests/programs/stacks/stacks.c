/* Fires the standard hooks from a few chains of calls, and prints each as backtrace() has it.
 * stacks.py describes the lines. It must be linked with -rdynamic, so that it can name its frames.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <hookline/vm.h>
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

#define WHOLE_CALL __attribute__((noipa, optimize("no-optimize-sibling-calls")))

HOOKLINE_SPAN(vm, lock_wait);

WHOLE_CALL void tell(const char* event, const char* label) {
  void* addresses[64];
  const int depth = backtrace(addresses, 64);
  printf("[%d, \"%s\", \"%s\", [", getpid(), event, label);
  for (int at = 1; at < depth; ++at) {
    Dl_info place;
    dladdr((char*)addresses[at] - 1, &place);
    printf("%s\"%s\"", at == 1 ? "" : ", ", place.dli_sname);
    if (strcmp(place.dli_sname, "main") == 0) break;
  }
  puts("]]");
}

WHOLE_CALL void fail(const char* type) {
  tell("exception", type);
  HOOKLINE_FIRE(vm_exception, hookline_str_of(type), hookline_symbol_of("fail"), 0);
  DTRACE_PROBE1(shop, fail, type);
}

WHOLE_CALL void descend(int depth, const char* type) {
  depth == 0 ? fail(type) : descend(depth - 1, type);
}

/* It leaves the register alone, so a blind walk would pass over its caller. */
__attribute__((noipa, optimize("omit-frame-pointer", "no-optimize-sibling-calls"))) void
without_frame_pointer(void) {
  descend(0, "cut");
}

WHOLE_CALL void passed_over(void) { without_frame_pointer(); }

WHOLE_CALL void wait_for_lock(void) {
  tell("lock_wait", "");
  HOOKLINE_END(vm_lock_wait, HOOKLINE_BEGIN(vm_lock_wait));
}

WHOLE_CALL void stop_the_world(void) {
  tell("gc_pause", "");
  const hookline_token pause = HOOKLINE_BEGIN(vm_gc_pause);
  usleep(30000);
  HOOKLINE_END(vm_gc_pause, pause);
}

WHOLE_CALL int main(void) {
  for (int depth = 0; depth < 6; ++depth) descend(depth / 2, "whole");
  passed_over();
  wait_for_lock();
  stop_the_world();
  return 0;
}
