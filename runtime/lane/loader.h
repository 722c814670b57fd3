/* Lets a hook look at the loaded modules without ever waiting for the dynamic loader.
 *
 * dl_iterate_phdr takes a lock of the loader's, which keeps modules from being unloaded. A hook
 * must not wait for that lock. Its holder may be a thread that a garbage collector has suspended
 * until the hook returns, or the very thread that a signal handler with the hook has interrupted.
 *
 * libc has no call that only tries. But in glibc the lock is an ordinary recursive mutex, which a
 * constructor can find: it is the one in the loader's state whose count rises during a walk. A hook
 * tries that mutex, and once it has it, its own walks cannot block. Where the mutex is not known,
 * as under another libc, a hook must not walk the modules at all. */
#ifndef HKL_LOADER_H
#define HKL_LOADER_H

#include "modules.h"

/* It has no segments if the program has a dynamic loader. A static one is read without any lock. */
static struct hkl_module hkl_static_program;
static pthread_mutex_t* hkl_loaders_mutex;
static bool hkl_may_hold_mutex;

#ifdef __GLIBC__
HKL_INLINE bool hkl_is_locked(const pthread_mutex_t* mutex) {
  return HKL_PEEK(mutex->__data.__lock) != 0;
}

HKL_VISITOR(hkl_tell_lock_count) {
  (void)module;
  return (int)HKL_PEEK(((const pthread_mutex_t*)data)->__data.__count);
}

/* For a visitor of a walk. The loader's other locks may be held as well, by any thread, so the
 * count has to follow further walks exactly. */
HKL_COLD bool hkl_is_taken_by_walks(pthread_mutex_t* mutex) {
  if (mutex->__data.__kind != PTHREAD_MUTEX_RECURSIVE_NP || !hkl_is_locked(mutex)) return false;
  const unsigned before = HKL_PEEK(mutex->__data.__count);
  for (int round = 0; round < 4; ++round) {
    if ((unsigned)hkl_for_each_module(hkl_tell_lock_count, mutex) != before + 1 ||
        HKL_PEEK(mutex->__data.__count) != before)
      return false;
  }
  return true;
}

HKL_COLD void hkl_find_mutex_in(const struct hkl_module* loader) {
  const Elf64_Sym* state = hkl_next_definition(loader, "_rtld_global", NULL);
  for (size_t offset = 0; state != NULL && offset + sizeof(pthread_mutex_t) <= state->st_size;
       offset += __alignof__(pthread_mutex_t)) {
    pthread_mutex_t* mutex = (pthread_mutex_t*)(loader->base + state->st_value + offset);
    if (hkl_loaders_mutex == NULL && hkl_is_taken_by_walks(mutex))
      HKL_PUBLISH(hkl_loaders_mutex, mutex);
  }
}

/* Another thread may fork while a hook has the lock, and not every glibc frees it in the child. */
HKL_COLD void hkl_free_mutex_in_child(void) {
  if (!HKL_EXCHANGE(hkl_may_hold_mutex, false)) return;
  memset(hkl_loaders_mutex, 0, sizeof(pthread_mutex_t));
  hkl_loaders_mutex->__data.__kind = PTHREAD_MUTEX_RECURSIVE_NP;
}
#else
HKL_INLINE bool hkl_is_locked(const pthread_mutex_t* mutex) { return mutex != NULL; }
HKL_INLINE void hkl_find_mutex_in(const struct hkl_module* loader) { (void)loader; }
HKL_INLINE void hkl_free_mutex_in_child(void) {}
#endif

HKL_COLD bool hkl_has_interpreter(const struct hkl_module* program) {
  HKL_FOR_EACH_SEGMENT(segment, program) {
    if (segment->p_type == PT_INTERP) return true;
  }
  return false;
}

HKL_VISITOR(hkl_look_for_loader) {
  const uintptr_t loader = getauxval(AT_BASE); /* 0 also if the loader was run as the command */
  bool* is_program = (bool*)data;
  if (*is_program && loader == 0 && !hkl_has_interpreter(module)) {
    hkl_static_program = *module;
    return 1;
  }
  *is_program = false;
  if (loader == 0 || module->base == loader) hkl_find_mutex_in(module);
  return 0;
}

/* For the first constructor. It makes no system call. */
HKL_COLD void hkl_meet_loader(void) {
  bool is_program = true;
  hkl_for_each_module(hkl_look_for_loader, &is_program);
}

/* Whatever precedes the loader was loaded with the program. */
HKL_VISITOR(hkl_find_early_address) {
  const uintptr_t loader = getauxval(AT_BASE);
  if (hkl_segment_of(module, HKL_ADDRESS(data)) != NULL) return 1;
  return loader == 0 || module->base == loader ? -1 : 0;
}

/* Whether this copy of the lane is in the program, or in a library that was loaded before it
 * started. */
HKL_COLD bool hkl_came_with_program(void) {
  return hkl_for_each_module(hkl_find_early_address, &hkl_static_program) > 0;
}

#ifdef __GLIBC__
HKL_VISITOR(hkl_is_never_unloaded) {
  return hkl_segment_of(module, HKL_ADDRESS(data)) != NULL &&
         (hkl_dynamic_value(module, DT_FLAGS_1) & DF_1_NODELETE) != 0;
}

HKL_COLD bool hkl_stays_loaded(void) {
  return hkl_came_with_program() ||
         hkl_for_each_module(hkl_is_never_unloaded, &hkl_static_program) != 0;
}
#else
HKL_INLINE bool hkl_stays_loaded(void) { return true; } /* musl unloads nothing */
#endif

HKL_COLD void hkl_set_signal_mask(uintptr_t how, uint64_t mask, uint64_t* earlier) {
  hkl_kernel6(SYS_rt_sigprocmask, how, HKL_ADDRESS(&mask), HKL_ADDRESS(earlier), sizeof mask, 0, 0);
}

/* For a hook that may make system calls. Returns false without running the action if somebody else
 * has the lock. Signals wait meanwhile, so that this thread is not suspended with the lock either.
 *
 * A recursive mutex would also yield to a thread that was interrupted while it had it, in the
 * middle of a change to the list. So only one that is quite free is tried. */
HKL_COLD bool hkl_with_loaders_lock(bool (*action)(void)) {
  enum { block = 0, set = 2, rounds_of_a_millisecond = 1000000 };
  /* SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGSYS. The kernel resets the handler of a signal
   * that an instruction raises while it is blocked. */
  const uint64_t raised_by_instructions = 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 10 | 1 << 30;
  pthread_mutex_t* mutex = HKL_LOAD(hkl_loaders_mutex);
  if (mutex == NULL) return action();
  uint64_t programs_mask = 0;
  hkl_set_signal_mask(block, ~raised_by_instructions, &programs_mask);
  (void)HKL_EXCHANGE(hkl_may_hold_mutex, true);
  bool is_held = false;
  for (int round = 0; round < rounds_of_a_millisecond && !is_held; ++round)
    is_held = !hkl_is_locked(mutex) && pthread_mutex_trylock(mutex) == 0;
  const bool result = is_held && action();
  if (is_held) pthread_mutex_unlock(mutex);
  HKL_PUBLISH(hkl_may_hold_mutex, false);
  hkl_set_signal_mask(set, programs_mask, NULL);
  return result;
}

#endif
