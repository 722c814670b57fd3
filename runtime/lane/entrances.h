/* The functions that hooks call, and what joins a module's hooks to them. */
#ifndef HKL_ENTRANCES_H
#define HKL_ENTRANCES_H

#include "events.h"
#include "for_registry.h"
#include "launcher.h"
#include "opening.h"
#include "shortcut.h"

/* The kernel lowers its semaphores for a collector that has died, but a lease is up to us. */
HKL_APART bool hkl_is_still_wanted(const struct hookline_record* record) {
  if (hkl_any_lease(HKL_TURNS_HOOKS_ON)) return true;
  hkl_set_leased(hkl_gate_of(record), false);
  return hkl_can_trap(record);
}

/* Null until a collector has the file. */
HKL_COLD struct hookline_lane_header* hkl_counting_header(void) {
  struct hookline_lane_header* header = hkl_open_header();
  return header != NULL && HKL_LOAD(header->state) == HOOKLINE_LANE_COUNTING ? header : NULL;
}

/* For an event of a thread that is not ready for it. If this begins no update, `token` gets what
 * the hook is to be told. */
HKL_COLD struct hkl_thread* hkl_find_thread(uint64_t key, const struct hookline_record* record,
                                            uint64_t* token) {
  if (hkl_counting_header() == NULL && hkl_is_still_wanted(record) && hkl_open_header() == NULL)
    hkl_ask_for_lane(key == HKL_METHOD_KEY);
  struct hookline_lane_header* header = hkl_counting_header();
  if (header == NULL) return NULL;
  struct hkl_thread* thread = hkl_claim_thread(header);
  if (thread == NULL) *token = hkl_refuse(record);
  return thread;
}

HKL_COLD uint64_t hkl_give_key(uint64_t* key, const struct hookline_record* record) {
  uint64_t none = 0;
  HKL_REPLACE(*key, none, hkl_new_key(record));
  return HKL_PEEK(*key);
}

static uint64_t hkl_take(uint64_t* key_word, const uint64_t* words,
                         const struct hookline_record* record) {
  uint64_t key = HKL_PEEK(*key_word);
  if (HKL_UNLIKELY(key == 0)) key = hkl_give_key(key_word, record);
  if (key == HKL_SWITCH_KEY) hkl_coroutine = words[0];
  struct hkl_thread* thread = hkl_begin_update();
  if (HKL_UNLIKELY(thread == NULL)) {
    uint64_t verdict = 0;
    if ((thread = hkl_find_thread(key, record, &verdict)) == NULL) return verdict;
  }
  if (HKL_UNLIKELY(thread->stack->id != hkl_coroutine)) hkl_switch_stack(thread, hkl_coroutine);
  const uint64_t token = !hkl_are_all_leases_held() && !hkl_is_still_wanted(record) ? 0
                         : key == HKL_METHOD_KEY ? hkl_begin_call(thread, words, record)
                                                 : hkl_count_event(thread, key, words, record);
  hkl_end_update(thread);
  return token;
}

/* For the end of a span that another thread began, or a parent process. */
HKL_COLD struct hkl_thread* hkl_find_thread_for_end(void) {
  struct hookline_lane_header* header = hkl_counting_header();
  struct hkl_thread* thread = header != NULL ? hkl_claim_thread(header) : NULL;
  if (header != NULL && thread == NULL) HKL_ADD(header->ends_without_begin, 1);
  return thread;
}

static void hkl_end(uint64_t token, const uint64_t* words) {
  if (HKL_UNLIKELY((token & HKL_TOKEN_IS_DROPPED) != 0)) return;
  struct hkl_thread* thread = hkl_begin_update();
  if (HKL_UNLIKELY(thread == NULL) && (thread = hkl_find_thread_for_end()) == NULL) return;
  token = (token & ~HKL_TOKEN_AUDIENCE) | HOOKLINE_TOKEN_IN_LANE;
  if ((token & HKL_TOKEN_IS_CALL) != 0) {
    hkl_end_call(thread, token);
  } else {
    hkl_end_span(thread, token, words);
  }
  hkl_end_update(thread);
}

HKL_COLD void hkl_point_hooks_here(const struct hookline_module* hooks) {
  static const struct hookline_lane functions = {hkl_take, hkl_end};
  for (const struct hookline_record* hook = NULL; (hook = hkl_next_hook(hooks, hook)) != NULL;) {
    const int32_t* end = (const int32_t*)(HKL_ADDRESS(hook) + hook->size);
    const int flags = (uint8_t)*hkl_schema_of(hook);
    /* Without its flag a record lacks the offset, and the write would go astray. */
    if ((flags & HOOKLINE_HOOK_HAS_LANE) != 0)
      *(const struct hookline_lane**)hkl_follow(end - 1) = &functions;
    if ((flags & HOOKLINE_HOOK_HAS_SHORTCUT) == 0) continue;
    struct hookline_shortcut* shortcut = (struct hookline_shortcut*)hkl_follow(end - 2);
    shortcut->begin = hkl_begin_at_once;
    shortcut->end = hkl_end_at_once;
  }
}

/* A lane leaves memory, a descriptor, fork handlers and stand-ins in the process for good. So a
 * copy that could be unloaded makes none, and its events trap. Returns false for such a copy. */
HKL_COLD bool hkl_start(const struct hookline_module* hooks) {
  const bool stays_loaded = hkl_stays_loaded();
  if (stays_loaded) {
    hkl_point_hooks_here(hooks);
    hkl_prepare_paths();
    hkl_prepare_for_threads();
    hkl_meet_loader();
    pthread_atfork(hkl_before_fork, NULL, hkl_after_fork_in_child);
  }
  hkl_call_launchers(stays_loaded);
  return stays_loaded;
}

/* For the constructor of each module that has hooks. The loader runs one of those at a time. */
__attribute__((cold)) void hookline_lane_connect(const struct hookline_module* hooks) {
  static bool has_started;
  static bool takes_events;
  const int saved_errno = errno;
  if (!HKL_EXCHANGE(has_started, true)) {
    takes_events = hkl_start(hooks);
  } else if (takes_events) {
    hkl_point_hooks_here(hooks);
    hkl_watch_new_module(hooks);
    hkl_forget_name(NULL); /* its literals may lie where those of an unloaded library were */
  }
  hkl_turn_hooks_on(hooks);
  errno = saved_errno;
}

#endif
