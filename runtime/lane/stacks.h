/* The stacks of open calls: one for each thread, and one for each coroutine that has any.
 *
 * A stack is a chain of frames, so it takes memory only for its depth, and a switch copies nothing.
 * While no thread runs a coroutine, its stack lies in a *berth*, where any thread can find it by
 * the coroutine's id. A coroutine that has no open call leaves nothing behind. */
#ifndef HKL_STACKS_H
#define HKL_STACKS_H

#include "durations.h"

#define HKL_MAX_DEPTH 65535U

/* They form a tree like that of table.h. A stack takes the first free berth on its id's way. */
struct hkl_berth {
  struct hkl_stack* stack;
  uint64_t id; /* 0 until the stack may be taken */
  struct hkl_berth* children[4];
};

/* A frame has the room of a stack, so that it can serve as either. */
HKL_COLD struct hkl_frame* hkl_take_frame(void) {
  uint64_t token = 0;
  struct hkl_frame* frame = NULL;
  for (uint64_t first = HKL_LOAD(hkl_memory->free_frames); (uint32_t)first != 0;) {
    frame = (struct hkl_frame*)hkl_cell_of(hkl_memory->salt | (uint32_t)first);
    if (HKL_REPLACE(hkl_memory->free_frames, first,
                    ((first >> 32) + 1) << 32 | HKL_PEEK(frame->next_free)))
      return frame;
  }
  frame = (struct hkl_frame*)hkl_take_cell(HKL_FRAME, sizeof(struct hkl_stack), &token);
  if (frame != NULL) frame->call.token = token | HKL_TOKEN_IS_CALL;
  return frame;
}

/* With those above it. */
HKL_COLD void hkl_free_frames(struct hkl_frame* frame) {
  while (frame != NULL) {
    struct hkl_frame* next = frame->next;
    const uint64_t offset = frame->call.token & HKL_TOKEN_OFFSET;
    frame->next = NULL;
    frame->call.token += HKL_TOKEN_STEP; /* so that its last call's token leads nowhere */
    uint64_t first = HKL_LOAD(hkl_memory->free_frames);
    do {
      HKL_POKE(frame->next_free, (uint32_t)first);
    } while (!HKL_REPLACE(hkl_memory->free_frames, first, ((first >> 32) + 1) << 32 | offset));
    frame = next;
  }
}

HKL_COLD struct hkl_frame* hkl_add_frame(struct hkl_thread* thread) {
  struct hkl_frame* top = thread->top;
  struct hkl_frame* frame = top->depth < HKL_MAX_DEPTH ? hkl_take_frame() : NULL;
  if (frame == NULL) return NULL;
  frame->call.path = &thread->root;
  frame->previous = top;
  frame->stack = thread->stack;
  frame->depth = top->depth + 1;
  return top->next = frame;
}

HKL_COLD void hkl_start_stack(struct hkl_thread* thread, struct hkl_stack* stack) {
  stack->bottom.call.path = &thread->root;
  stack->bottom.call.stamp = stack->bottom.call.token;
  stack->bottom.previous = NULL;
  stack->bottom.stack = stack;
  stack->bottom.depth = 0;
  stack->top = &stack->bottom;
  stack->last_thread = thread;
}

#define HKL_FOR_EACH_BERTH(place, hash, id)                                           \
  uint64_t hash = (id)*HKL_GOLDEN;                                                    \
  struct hkl_berth** place = &hkl_memory->berths[hash >> (64 - HKL_BERTH_ROOT_BITS)]; \
  for (hash <<= HKL_BERTH_ROOT_BITS;; place = &HKL_LOAD(*place)->children[hash >> 62], hash <<= 2)

/* Returns false if there is no room. */
static bool hkl_put_in_berth(struct hkl_stack* stack) {
  struct hkl_berth* made = NULL;
  HKL_FOR_EACH_BERTH(place, hash, stack->id) {
    struct hkl_berth* berth = HKL_LOAD(*place);
    if (HKL_UNLIKELY(berth == NULL)) {
      if (made == NULL) made = (struct hkl_berth*)hkl_take_cell(HKL_FRAME, sizeof *made, NULL);
      if (made == NULL) return false;
      if (HKL_REPLACE(*place, berth, made)) berth = made, made = NULL;
    }
    struct hkl_stack* none = NULL;
    if (HKL_PEEK(berth->stack) != NULL || !HKL_REPLACE(berth->stack, none, stack)) continue;
    HKL_PUBLISH(berth->id, stack->id);
    return true;
  }
}

static struct hkl_stack* hkl_take_from_berth(uint64_t id) {
  HKL_FOR_EACH_BERTH(place, hash, id) {
    struct hkl_berth* berth = HKL_LOAD(*place);
    if (berth == NULL) return NULL;
    uint64_t expected = id;
    if (HKL_PEEK(berth->id) != id || !HKL_REPLACE(berth->id, expected, 0)) continue;
    struct hkl_stack* stack = berth->stack;
    HKL_PUBLISH(berth->stack, (struct hkl_stack*)NULL);
    return stack;
  }
}

/* Its calls go on in this thread's tallies, since no thread may write those of another. */
HKL_COLD void hkl_adopt_stack(struct hkl_thread* thread, struct hkl_stack* stack) {
  stack->last_thread = thread;
  stack->bottom.call.path = &thread->root;
  for (struct hkl_frame* frame = stack->bottom.next; frame != NULL; frame = frame->next) {
    const struct hkl_node* node =
        frame->depth <= stack->top->depth ? hkl_node_of(frame->call.path) : NULL;
    struct hkl_path* path =
        node != NULL ? hkl_path_at(thread, node, frame->previous->call.path, HKL_NO_NAME) : NULL;
    frame->call.path = path != NULL ? path : &hkl_no_path;
    frame->call.counters = HKL_CALLS(frame->call.path);
    /* The shortcut must not end a call in a shared tally, and it leaves one whose tick is old. */
    if (frame->call.path->entry.is_shared && frame->call.tick != HKL_TIMED)
      frame->call.tick -= frame->call.tick != 0;
  }
}

/* When stacks take much memory, none keeps frames for calls that it may never make again. The frame
 * above the top stays, because the shortcut may have been interrupted on its way there. */
HKL_INLINE void hkl_trim_above(struct hkl_frame* top) {
  if (HKL_LIKELY(top->next == NULL ||
                 HKL_PEEK(hkl_memory->arena_taken[HKL_FOR_STACKS]) <= 4 * HKL_MIB))
    return;
  hkl_free_frames(top->next->next);
  top->next->next = NULL;
}

/* The calls of a stack that finds no berth are never ended. The latest empty stack is the spare, so
 * a thread that switches away and back has the same one again. */
static void hkl_put_stack_away(struct hkl_thread* thread, struct hkl_stack* stack) {
  if (stack == &thread->own_stack || stack == &thread->full_stack) return;
  if (stack->top != &stack->bottom) {
    hkl_trim_above(stack->top);
    if (hkl_put_in_berth(stack)) return;
  } else {
    struct hkl_stack* older = thread->spare_stack;
    thread->spare_stack = stack;
    if ((stack = older) == NULL) return;
  }
  hkl_free_frames(&stack->bottom);
}

HKL_INLINE struct hkl_stack* hkl_empty_stack(struct hkl_thread* thread) {
  struct hkl_stack* stack = thread->spare_stack;
  thread->spare_stack = NULL;
  if (HKL_LIKELY(stack != NULL)) return stack;
  stack = (struct hkl_stack*)hkl_take_frame();
  if (stack == NULL) return &thread->full_stack;
  hkl_start_stack(thread, stack);
  return stack;
}

HKL_APART void hkl_switch_stack(struct hkl_thread* thread, uint64_t id) {
  /* The thread's later readings say nothing about when these calls began. */
  hkl_stamp_calls(thread, UINT64_MAX);
  thread->stack->top = thread->top;
  hkl_put_stack_away(thread, thread->stack);
  struct hkl_stack* stack = id == 0 ? &thread->own_stack : hkl_take_from_berth(id);
  if (stack == NULL) stack = hkl_empty_stack(thread);
  if (stack->last_thread != thread) hkl_adopt_stack(thread, stack);
  HKL_POKE(stack->id, id);
  thread->stack = stack;
  thread->top = stack->top;
}

#endif
