/* Gives a thread its part of the lane, and takes it back when the thread ends.
 *
 * Whatever the shortcut cannot do is done in an *update*. A signal handler that interrupts one is
 * refused, and its event traps instead. */
#ifndef HKL_THREAD_H
#define HKL_THREAD_H

#include "stacks.h"

/* These outlive a fork. */
static bool hkl_has_exit_key;
static pthread_key_t hkl_exit_key;

/* In a forked child, hkl_self may lead to wiped memory. */
HKL_INLINE bool hkl_has_own_thread(void) {
  return hkl_self != NULL && HKL_PEEK(hkl_self->owner) == &hkl_self;
}

/* For a thread whose hkl_top is known to be a real frame. */
HKL_INLINE struct hkl_thread* hkl_enter_update(void) {
  struct hkl_frame* top = hkl_top;
  hkl_top = &hkl_no_frame;
  HKL_SIGNAL_FENCE();
  hkl_self->top = top;
  return hkl_self;
}

/* Null if the thread has no part yet, or is in an update. */
HKL_INLINE struct hkl_thread* hkl_begin_update(void) {
  return HKL_LIKELY(hkl_top != &hkl_no_frame && hkl_has_own_thread()) ? hkl_enter_update() : NULL;
}

HKL_INLINE void hkl_end_update(struct hkl_thread* thread) {
  struct hkl_frame* top = thread->top;
  HKL_SIGNAL_FENCE();
  hkl_top = top;
}

/* A coroutine that it was running may go on elsewhere. The calls of its own stack never end. */
HKL_COLD void hkl_on_thread_exit(void* stale_after_a_fork) {
  (void)stale_after_a_fork;
  struct hkl_thread* thread = hkl_begin_update();
  if (thread == NULL) return;
  hkl_switch_stack(thread, 0);
  thread->top = &thread->own_stack.bottom;
  hkl_self = NULL;
  HKL_PUBLISH(thread->owner, (const void*)NULL);
}

/* For the first constructor. A key that is taken late makes libc allocate. */
HKL_COLD void hkl_prepare_for_threads(void) {
  HKL_PUBLISH(hkl_has_exit_key, pthread_key_create(&hkl_exit_key, hkl_on_thread_exit) == 0);
}

HKL_COLD struct hkl_thread* hkl_adopt_thread(void) {
  for (struct hkl_thread* thread = HKL_LOAD(hkl_memory->threads); thread != NULL;
       thread = thread->next) {
    const void* nobody = NULL;
    if (HKL_PEEK(thread->owner) == NULL &&
        HKL_REPLACE(thread->owner, nobody, (const void*)&hkl_self))
      return thread;
  }
  return NULL;
}

HKL_COLD struct hkl_thread* hkl_make_thread(struct hookline_lane_header* header) {
  struct hkl_thread* thread = (struct hkl_thread*)hkl_take_cell(HKL_THREAD, sizeof *thread, NULL);
  if (thread == NULL) return NULL;
  thread->owner = &hkl_self;
  thread->header = header;
  thread->clock = header->clock;
  thread->random = HKL_ADDRESS(thread) * HKL_GOLDEN;
  hkl_start_path(&thread->root);
  hkl_start_stack(thread, &thread->own_stack);
  hkl_start_stack(thread, &thread->full_stack);
  thread->full_stack.bottom.depth = HKL_MAX_DEPTH;
  thread->stack = &thread->own_stack;
  thread->top = thread->stack->top;
  while (!HKL_REPLACE(hkl_memory->threads, thread->next, thread)) {
  }
  return thread;
}

/* For a thread that hkl_begin_update has refused. It begins one too, unless it returns null. */
HKL_COLD struct hkl_thread* hkl_claim_thread(struct hookline_lane_header* header) {
  if (hkl_has_own_thread()) return NULL;
  struct hkl_thread* thread = hkl_adopt_thread();
  if (thread == NULL) thread = hkl_make_thread(header);
  if (thread == NULL) return NULL;
  hkl_self = thread;
  HKL_SIGNAL_FENCE();
  hkl_top = &hkl_no_frame;
  thread->has_clock = hkl_may_use_clock(HKL_PEEK(header->threads));
  thread->lacks_counter = thread->has_clock && thread->clock.ns_per_cycle != 0 ? 0 : 1;
  const int saved_errno = errno;
  if (HKL_LOAD(hkl_has_exit_key)) pthread_setspecific(hkl_exit_key, thread);
  errno = saved_errno;
  return thread;
}

#endif
