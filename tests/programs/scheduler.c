/* The switches of switching.c, which may be linked into it or be a library. Under -DUNTOLD it says
 * nothing of them, and under -DWITHOUT_HOOKS it fires the plain probe of switching.toml. */
#include <hookline/vm.h>
#include <sys/sdt.h>

void tell_switch(uintptr_t coroutine);
bool are_switches_watched(void);

bool are_switches_watched(void) {
#if defined(WITHOUT_HOOKS) || defined(UNTOLD)
  return false;
#else
  return HOOKLINE_ENABLED(vm_switch_stack);
#endif
}

void tell_switch(uintptr_t coroutine) {
#if defined(WITHOUT_HOOKS)
  STAP_PROBE1(fibers, switched, coroutine);
#elif defined(UNTOLD)
  (void)coroutine;
#else
  HOOKLINE_SWITCH_STACK(coroutine);
#endif
}
