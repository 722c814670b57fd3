/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes the stack behind an event, and counts it under the event's row.
 *
 * A site that takes stacks has a second recipe (recipe_abi.h), which knows the runtime. It stops
 * once for each frame, to hand over an address or the texts of a name, and then goes on. For
 * CPython it hands over the innermost frame, and python.bpf.h follows the chain from there, which
 * is several times faster. The stack is taken where the event is complete: at a span's end, and at
 * the end of a pause only if that was slow.
 *
 * Each distinct stack is stored once and gets a number, which a count, a record of the stream and a
 * slow pause all refer to. Texts are copied at the first sight of a frame, so the collector can
 * name it after the process has gone. Stacks and frames stay until the session ends.
 *
 * A site at the end of a wait may have a third recipe, for the thread that holds the lock. That
 * thread may be running, so its stack is walked twice. What is kept is the outer part that both
 * walks agree on, and the frame that this part had called.
 *
 * All of this is dead code unless `takes_stacks` is set. Older kernels verify a function that is
 * never called, so each one begins by testing it. */
#pragma once

#include "python.bpf.h"
#include "recipes.bpf.h"

/* CPython has up to one hidden frame for each that it shows. */
enum { MAX_WALK_ROUNDS = 2 * HL_MAX_FRAMES + 8, STRIDES_FOR_FRAME = 256 };
enum { MOST_COUNTED_STACKS = HL_MAX_STACKS - HL_STACKS_FOR_PAUSES };

/* The collector sizes these three. */
HASH_MAP(stacks, __u32, struct hl_stack, 1);
HASH_MAP(stack_numbers, __u64, __u32, 1); /* by the stack's hash */
HASH_MAP(stack_counts, struct hl_stack_key, struct hl_stack_count, 1);

__u32 last_stack_number = 0;

static const struct walk empty_walk;
static const struct hl_stack_count empty_stack_count;

static __always_inline bool has_stack(const struct hl_site* site, enum hl_stack_part part) {
  return takes_stacks && site->stack_parts & part;
}

/* Makes the thread's walk ready for that recipe, which starts with the results of the site's own.
 * Returns whether there was room. */
VERIFIED_ONCE int start_walk(registers_t* registers, const struct hl_site* site, __u32 subject,
                             __u32 first_step) {
  if (!takes_stacks || !site) return false;
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  struct walk* walk = find_or_add(&walks, &thread, &empty_walk);
  if (!walk) return false;
  const struct hl_workspace* own = bpf_map_lookup_elem(&workspaces, &thread);
  if (own) __builtin_memcpy(walk->work.words, own->words, HL_RECIPE_RESULTS * sizeof(__u64));
  walk->work.words[HL_SHIFT_WORD] = read_register(registers, INSTRUCTION_POINTER) - site->address;
  walk->work.first_step = first_step;
  walk->work.next = 0;
  walk->work.event = site->event;
  walk->stack.subject = subject;
  walk->stack.namer = site->namer;
  walk->stack.ending = HL_WHOLE_STACK;
  walk->stack.depth = walk->stack.first = walk->number = 0;
  walk->python.frame = walk->python.last_file = walk->python.window_end = 0;
  walk->python.ends_in_generator = false;
  return true;
}

static __always_inline void close_walk(const struct hl_site* site) {
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  if (takes_stacks && site->stack_parts != 0) bpf_map_delete_elem(&walks, &thread);
}

static __always_inline int add_text_frame(struct walk* walk) {
  const __u64* results = walk->work.words;
  walk->stack.has_texts = true;
  walk->frame.line = results[3];
  if (!copy_frame_text(&walk->frame.scope, results[0]) ||
      !copy_frame_text(&walk->frame.name, results[1]) ||
      !copy_frame_text(&walk->frame.file, results[2]))
    return WALK_BROKEN;
  return store_text_frame() ? add_frame(walk, walk->key) : WALK_HAS_NO_ROOM;
}

/* Runs the recipe up to its next stop. Returns a walk_outcome. */
VERIFIED_ONCE int ask_recipe(registers_t* registers, struct walk* walk) {
  if (!takes_stacks || !walk) return WALK_BROKEN;
  int outcome = HL_GOES_ON;
  for (int done = 0; done < STRIDES_FOR_FRAME && outcome == HL_GOES_ON; ++done)
    outcome = take_stride(registers, &walk->work, walk->stack.subject);

  const __u64* results = walk->work.words;
  if (outcome == HL_GIVES_ADDRESS) return add_frame(walk, results[0]);
  if (outcome == HL_GIVES_TEXTS) return add_text_frame(walk);
  if (outcome == HL_GIVES_PYTHON_FRAMES) {
    walk->stack.has_texts = true;
    walk->python.frame = results[0];
    walk->python.code_type = results[1];
    __builtin_memcpy(&walk->python.layout, &results[2], sizeof walk->python.layout);
    return WALK_GOES_ON;
  }
  return outcome == HL_IS_EVENT      ? WALK_DONE
         : outcome == HL_IS_NO_EVENT ? WALK_NOT_WANTED
                                     : WALK_BROKEN;
}

/* Returns a walk_outcome. A walk that broke after some frames is done, and its stack says so. */
VERIFIED_ONCE int walk_stack(registers_t* registers) {
  struct walk* walk = this_walk();
  if (!walk) return WALK_HAS_NO_ROOM;
  int outcome = WALK_GOES_ON;
  for (int round = 0; round < MAX_WALK_ROUNDS && outcome == WALK_GOES_ON; ++round)
    outcome = walk->python.frame != 0 ? add_python_frame(walk) : ask_recipe(registers, walk);
  if (outcome != WALK_GOES_ON && outcome != WALK_BROKEN) return outcome;
  walk->stack.ending = HL_BROKEN_STACK;
  return walk->stack.depth != 0 ? WALK_DONE : WALK_BROKEN;
}

/* Gives the walk's stack its number. Returns that, or 0 if there is no room. */
VERIFIED_ONCE __u32 store_stack(__u32 most_stacks) {
  struct walk* walk = this_walk();
  if (!walk) return 0;
  struct hl_stack* stack = &walk->stack;
  /* An address in one process means nothing in another. */
  const __u64 owner = stack->namer == HL_NATIVE_NAMER ? stack->subject : 0;
  __u64 hash = mix(mix(hash_seed, owner << 32 | stack->namer), stack->ending);
  for (__u32 done = 0; done < HL_MAX_FRAMES; ++done) {
    const __u32 at = *(volatile __u32*)&stack->first + done;
    if (at >= *(volatile __u64*)&stack->depth) break;
    hash = mix(hash, stack->frames[at & (HL_MAX_FRAMES - 1)]);
  }
  const __u32* known = bpf_map_lookup_elem(&stack_numbers, &hash);
  if (known) return walk->number = *known;

  if (last_stack_number >= most_stacks) return 0;
  const __u32 number = __sync_fetch_and_add(&last_stack_number, 1) + 1;
  stack->first_taken_ns = clock_ns();
  if (bpf_map_update_elem(&stacks, &number, stack, BPF_NOEXIST) != 0) return 0;
  bpf_map_update_elem(&stack_numbers, &hash, &number, BPF_NOEXIST);
  return walk->number = number;
}

VERIFIED_ONCE int finish_walk(int outcome, __u32 subject, __u32 most_stacks) {
  if (!takes_stacks || outcome == WALK_NOT_WANTED) return 0;
  if (outcome == WALK_BROKEN) {
    COUNT_LOSS(subject, unreadable_stacks);
  } else if (outcome != WALK_DONE || store_stack(most_stacks) == 0) {
    COUNT_LOSS(subject, stacks_without_room);
  }
  return 0;
}

/* Takes the stack of this thread, if the site wants one for an event of that length. stack_of_hit
 * then has its number. */
static __always_inline void take_stack(registers_t* registers, const struct hl_site* site,
                                       __u32 subject, __u64 duration_ns) {
  const bool is_of_slow_pause = has_stack(site, HL_PAUSE_STACK) && duration_ns >= HL_SLOW_PAUSE_NS;
  if (!is_of_slow_pause && !has_stack(site, HL_EVENT_STACK)) return;
  finish_walk(start_walk(registers, site, subject, site->first_stack_step) ? walk_stack(registers)
                                                                           : WALK_HAS_NO_ROOM,
              subject, is_of_slow_pause ? HL_MAX_STACKS : MOST_COUNTED_STACKS);
}

/* Counts the stack that this hit has taken, if it has one. Returns whether it was counted. */
VERIFIED_ONCE int count_stack(const struct hl_row_key* row, __u64 duration_ns, __u32 is_holder) {
  if (!takes_stacks || !row) return 0;
  const struct hl_stack_key key = {row->labels, row->subject, row->event, stack_of_hit(),
                                   is_holder};
  if (key.stack == 0) return 0;
  struct hl_stack_count* totals = find_or_add(&stack_counts, &key, &empty_stack_count);
  if (totals) {
    __sync_fetch_and_add(&totals->total_ns, duration_ns);
    __sync_fetch_and_add(&totals->count, 1);
  } else if (!is_holder) {
    COUNT_LOSS(key.subject, stacks_without_room);
  }
  return totals != NULL;
}

/* A generator loses its caller when it yields, which a running thread may do during the walk. */
static __always_inline bool is_sound_holder(const struct walk* walk) {
  return walk && walk->stack.ending != HL_BROKEN_STACK && !walk->python.ends_in_generator;
}

/* Returns whether the first of the two walks can be used. */
VERIFIED_ONCE int set_walk_aside(void) {
  struct walk* walk = this_walk();
  if (!is_sound_holder(walk)) return false;
  walk->earlier_depth = (__u32)walk->stack.depth;
  for (int at = 0; at < HL_MAX_FRAMES; ++at) walk->earlier_frames[at] = walk->stack.frames[at];
  return true;
}

/* Drops the inner frames that changed between the two walks. Returns whether the rest can be used.
 */
VERIFIED_ONCE int keep_steady_frames(void) {
  struct walk* walk = this_walk();
  if (!is_sound_holder(walk)) return false;
  struct hl_stack* stack = &walk->stack;
  for (__u32 steady = 0; steady < HL_MAX_FRAMES; ++steady) {
    const __u32 at = (__u32) * (volatile __u64*)&stack->depth - 1 - steady;
    const __u32 earlier_at = *(volatile __u32*)&walk->earlier_depth - 1 - steady;
    if (at >= HL_MAX_FRAMES) break;
    if (earlier_at >= HL_MAX_FRAMES || stack->frames[at & (HL_MAX_FRAMES - 1)] !=
                                           walk->earlier_frames[earlier_at & (HL_MAX_FRAMES - 1)]) {
      stack->first = at;
      /* The outermost frames of two stacks that were too deep need not be the same calls. */
      return steady != 0 || stack->ending == HL_WHOLE_STACK;
    }
  }
  return true;
}

/* Returns a walk_outcome. */
static __always_inline int walk_holder(registers_t* registers, const struct hl_site* site,
                                       __u32 subject) {
  return start_walk(registers, site, subject, site->first_holder_step) ? walk_stack(registers)
                                                                       : WALK_HAS_NO_ROOM;
}

/* Counts the part of a wait that ended at that time, under its holder or as a loss. */
VERIFIED_ONCE int finish_holder(struct hl_row_key* row, int outcome, __u64 end_ns) {
  if (!takes_stacks || !row || outcome == WALK_NOT_WANTED) return 0;
  const struct walk* walk = this_walk();
  const __u64 start_ns = walk ? walk->work.words[HL_WAIT_WORD] : 0;
  const __u64 waited_ns = start_ns != 0 && start_ns < end_ns ? end_ns - start_ns : 0;
  row->labels = HL_LABELS_MARK;
  if (outcome == WALK_DONE && store_stack(MOST_COUNTED_STACKS) != 0 &&
      count_stack(row, waited_ns, true))
    return 0;

  const __u32 subject = row->subject;
  struct hl_losses* lost = bpf_map_lookup_elem(&losses, &subject);
  if (!lost) return 0;
  struct hl_lost_holders* holders =
      outcome == WALK_BROKEN ? &lost->unreadable_holders : &lost->holders_without_room;
  __sync_fetch_and_add(&holders->waited_ns, waited_ns);
  __sync_fetch_and_add(&holders->samples, 1);
  return 0;
}

/* A wait may wake several times before it gets the lock. Each time, the recipe gives the holder and
 * when this part of the wait began. Returns the time before the walks, or 0 if there are none. */
static __always_inline __u64 count_holder(registers_t* registers, const struct hl_site* site,
                                          struct hl_row_key* row) {
  if (!has_stack(site, HL_HOLDER_STACK)) return 0;
  const __u64 now_ns = clock_ns();
  int outcome = walk_holder(registers, site, row->subject);
  if (outcome == WALK_DONE)
    outcome = set_walk_aside() ? walk_holder(registers, site, row->subject) : WALK_BROKEN;
  if (outcome == WALK_DONE && !keep_steady_frames()) outcome = WALK_BROKEN;
  finish_holder(row, outcome, now_ns);
  return now_ns;
}
