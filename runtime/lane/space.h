/* Who gets the lane's memory.
 *
 * Growing takes system calls, for which the thread needs a collector's consent (consent.h). Without
 * it the lane stays as it is.
 *
 * Whether the lane has reached its limit or only cannot grow, it gives up the least important
 * things first. The first to go are the threads' own tallies, which only make counting faster. A
 * flood of methods leaves room for the collections and their durations. */
#ifndef HKL_SPACE_H
#define HKL_SPACE_H

#include "consent.h"
#include "mappings.h"

/* What memory is wanted for, the least important first. A detail is a row's tally. */
enum hkl_need {
  HKL_OWN_TALLY,
  HKL_PATH,
  HKL_HOT_ROW,
  HKL_HOT_DETAIL,
  HKL_FRAME,
  HKL_ROW,
  HKL_DETAIL,
  HKL_THREAD,
  HKL_ESSENTIAL
};

/* By hkl_need. */
static const struct hkl_allowance {
  uint8_t account;
  uint8_t limit_mib; /* on that account's use of the file; it may use twice as much of the arena */
  uint8_t spare_kib; /* what must stay free in both, for the needs that follow */
} hkl_allowances[] = {{HKL_FOR_THREADS, 30, 112}, {HKL_FOR_ALL, 16, 96},    {HKL_FOR_ALL, 24, 80},
                      {HKL_FOR_ALL, 26, 64},      {HKL_FOR_STACKS, 32, 64}, {HKL_FOR_ALL, 28, 48},
                      {HKL_FOR_ALL, 30, 32},      {HKL_FOR_STACKS, 48, 32}};

/* A seccomp filter is for life, so a thread that has been refused does not ask again. */
HKL_PER_THREAD bool hkl_was_refused;

/* What a thread is waiting for. */
struct hkl_want {
  size_t file_bytes;
  size_t arena_bytes;
  size_t spare;
  bool has_other_way; /* so it is not worth sleeping for */
};

HKL_COLD bool hkl_cannot_give(const struct hkl_region* region, size_t bytes, size_t spare) {
  return HKL_LOAD(region->size) + bytes + spare > HKL_LOAD(region->limit) &&
         hkl_lacks(region, bytes, spare);
}

HKL_COLD bool hkl_is_hopeless(const struct hkl_want* want) {
  return hkl_cannot_give(&hkl_file, want->file_bytes, want->spare) ||
         hkl_cannot_give(&hkl_private, want->arena_bytes, want->spare);
}

/* Returns whether it is worth looking again. */
HKL_COLD bool hkl_ask_and_grow(struct hkl_arena* memory, const struct hkl_want* want) {
  const uint32_t stamp = hkl_confinement_stamp();
  const enum hkl_answer answer = hkl_ask_collector(HOOKLINE_LANE_MAY_GROW);
  if (answer == HKL_NO) HKL_POKE(memory->may_not_sleep, hkl_was_refused = true);
  if (answer != HKL_YES) return false;
  for (uint32_t left = hkl_rounds_of_patience();
       HKL_PEEK(memory->is_growing) || HKL_EXCHANGE(memory->is_growing, true); --left) {
    if (left == 0) return false;
  }
  struct hkl_visitors* visit = hkl_begin_visit();
  const bool is_safe = hkl_is_still_valid(stamp);
  if (is_safe && hkl_lacks(&hkl_file, want->file_bytes, want->spare) && !hkl_is_hopeless(want))
    hkl_grow(&hkl_file, want->file_bytes + want->spare);
  if (is_safe && hkl_lacks(&hkl_private, want->arena_bytes, want->spare) && !hkl_is_hopeless(want))
    hkl_grow(&hkl_private, want->arena_bytes + want->spare);
  HKL_PUBLISH(memory->is_growing, false);
  HKL_ADD(memory->consents_used, 1);
  if (is_safe)
    hkl_kernel(SYS_futex, HKL_ADDRESS(&memory->consents_used), HKL_FUTEX_WAKE_PRIVATE, INT32_MAX);
  hkl_end_visit(visit);
  return is_safe;
}

/* A thread that cannot trap would lose its event by going on, so it sleeps until it may ask. This
 * is the one system call without consent. It is the one that every threaded program makes itself,
 * and it is left out once there is any sign of confinement. */
HKL_COLD bool hkl_sleep_in_crowd(struct hkl_arena* memory, uint32_t consents_used) {
  if (HKL_PEEK(memory->may_not_sleep) || !hkl_any_lease(HKL_TURNS_HOOKS_ON) ||
      HKL_PEEK(memory->header->threads) == HOOKLINE_LANE_SOME_CONFINED)
    return false;
  struct hkl_visitors* visit = hkl_begin_visit();
  const bool is_free = HKL_LOAD(hkl_sees_requests) && !hkl_may_be_confined();
  const struct hkl_timespec longest = {0, 500000000};
  if (is_free)
    hkl_kernel6(SYS_futex, HKL_ADDRESS(&memory->consents_used), HKL_FUTEX_WAIT_PRIVATE,
                consents_used, HKL_ADDRESS(&longest), 0, 0);
  hkl_end_visit(visit);
  return is_free;
}

/* A thread spins while it waits for consent, so a crowd of them would keep the collector from ever
 * answering. Only a few may ask at once. */
HKL_COLD bool hkl_provide(const struct hkl_want* want) {
  enum { most_waiting = 4 };
  struct hkl_arena* memory = hkl_memory;
  int sleeps_left = 60;
  for (bool is_worth_it = true; hkl_lacks(&hkl_file, want->file_bytes, want->spare) ||
                                hkl_lacks(&hkl_private, want->arena_bytes, want->spare);) {
    if (!is_worth_it || hkl_was_refused || hkl_is_hopeless(want)) return false;
    const uint32_t consents_used = HKL_LOAD(memory->consents_used);
    const bool may_ask = HKL_ADD(memory->threads_waiting, 1) <= most_waiting;
    if (may_ask) is_worth_it = hkl_ask_and_grow(memory, want);
    HKL_SUBTRACT(memory->threads_waiting, 1);
    if (may_ask) continue;
    /* A signal has suspended those who ask. */
    if (sleeps_left-- == 0) HKL_POKE(memory->may_not_sleep, true);
    is_worth_it = !want->has_other_way && hkl_sleep_in_crowd(memory, consents_used);
  }
  return true;
}

/* Whether a few more records may be made for that need, and `arena_bytes` be taken at once. This
 * and the next two grow the lane if they must. */
HKL_COLD bool hkl_has_room_for(enum hkl_need need, size_t arena_bytes) {
  if (need == HKL_ESSENTIAL) return true;
  const struct hkl_allowance allowance = hkl_allowances[need];
  const size_t limit = allowance.limit_mib * HKL_MIB;
  const struct hkl_want want = {0, arena_bytes, allowance.spare_kib * HKL_KIB,
                                need == HKL_OWN_TALLY};
  return HKL_PEEK(hkl_memory->file_taken[allowance.account]) < limit &&
         HKL_PEEK(hkl_memory->arena_taken[allowance.account]) + arena_bytes < 2 * limit &&
         hkl_provide(&want);
}

/* Both give zeroed memory that is aligned to a cache line, or null. */
HKL_COLD char* hkl_take_from_arena(enum hkl_account account, size_t bytes, size_t* offset) {
  const struct hkl_want want = {0, hkl_round_up(bytes, HKL_CACHE_LINE), 0, false};
  char* memory = NULL;
  while ((memory = hkl_take_piece(&hkl_private, want.arena_bytes, offset)) == NULL) {
    if (!hkl_provide(&want)) return NULL;
  }
  HKL_ADD(hkl_memory->arena_taken[account], want.arena_bytes);
  return memory;
}

HKL_COLD char* hkl_take_chunk(enum hkl_account account, size_t* offset) {
  const struct hkl_want want = {HOOKLINE_LANE_CHUNK_BYTES, 0, 0, false};
  char* memory = NULL;
  while ((memory = hkl_take_piece(&hkl_file, want.file_bytes, offset)) == NULL) {
    if (!hkl_provide(&want)) return NULL;
  }
  HKL_ADD(hkl_memory->file_taken[account], want.file_bytes);
  *offset -= HOOKLINE_LANE_RING_BYTES;
  /* Another thread may have taken the next chunk, and not have said so yet. */
  const uint64_t chunks = *offset / HOOKLINE_LANE_CHUNK_BYTES + 1;
  uint64_t shown = HKL_PEEK(hkl_memory->header->chunks);
  while (shown < chunks && !HKL_REPLACE(hkl_memory->header->chunks, shown, chunks)) {
  }
  return memory;
}

/* For what no record stands behind: threads, frames and open spans. `first_token` may be null, and
 * otherwise gets a token that leads to the memory. */
HKL_COLD void* hkl_take_cell(enum hkl_need need, size_t bytes, uint64_t* first_token) {
  size_t offset = 0;
  char* cell =
      hkl_has_room_for(need, bytes) ? hkl_take_from_arena(HKL_FOR_STACKS, bytes, &offset) : NULL;
  if (first_token != NULL) *first_token = hkl_memory->salt | offset | HOOKLINE_TOKEN_IN_LANE;
  return cell;
}

/* The frame or span that a token names, if the token is of this lane. It may since have been given
 * to another call, so its own token must be compared. */
HKL_INLINE void* hkl_cell_of(uint64_t token) {
  size_t offset = token & HKL_TOKEN_OFFSET;
  return (token & HKL_TOKEN_SALT) == hkl_memory->salt
             ? hkl_find_room(&hkl_private, &offset, HKL_CACHE_LINE)
             : NULL;
}

#endif
