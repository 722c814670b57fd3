/* Finds the tally for a call: that of its method under its chain of callers.
 *
 * The process has one *node* for each such chain. A thread has its own tallies of the nodes that it
 * uses, and each of those has a small hash table of its callees, by the address of their names.
 * That table is all that the shortcut looks at. Whatever it does not find is looked up here by the
 * name's text, and is then put into the table.
 *
 * A name can be retired, and its address be used for another. So a method's row lists the tallies
 * that are in such tables, and any thread may wipe the address in them. The tally then waits for
 * the next address with the same text. */
#ifndef HKL_PATHS_H
#define HKL_PATHS_H

#include "rows.h"

/* No text lies there. */
#define HKL_NO_NAME UINT64_C(1)

/* Its scope is the method's row. */
struct hkl_node {
  struct hkl_entry entry;
  uint32_t depth;
  bool is_cut;
  bool is_repeat; /* a cut path for calls that are among their own callers */
};

/* It fills the empty places of the tables of callees. It also stands for a tally that found no
 * room, and has no node. */
static struct hkl_path hkl_no_path;
static struct hookline_lane_calls hkl_uncounted_calls;

#define HKL_CALLS(path) ((struct hookline_lane_calls*)(path)->entry.record)

/* Null for a thread's root. */
HKL_INLINE const struct hkl_node* hkl_node_of(const struct hkl_path* path) {
  return (const struct hkl_node*)path->entry.scope;
}

HKL_INLINE struct hkl_row* hkl_row_of(const struct hkl_node* node) {
  return (struct hkl_row*)HKL_ADDRESS(node->entry.scope);
}

HKL_COLD void hkl_start_path(struct hkl_path* path) {
  path->name = HKL_NO_NAME;
  path->only_callee.first = &hkl_no_path;
  path->callees = &path->only_callee;
}

/* For the first constructor. */
HKL_COLD void hkl_prepare_paths(void) {
  hkl_start_path(&hkl_no_path);
  hkl_no_path.entry.is_shared = true;
  hkl_no_path.entry.record = &hkl_uncounted_calls;
}

HKL_INLINE uint32_t hkl_hash_of_name(uint64_t name) { return (uint32_t)(name * 0x61c88647 >> 24); }

HKL_INLINE struct hkl_bucket* hkl_bucket_for(const struct hkl_path* caller, uint32_t name_hash) {
  const uint32_t offset = name_hash & caller->callee_mask;
  HKL_SIGNAL_FENCE(); /* a handler may put a larger table in place */
  return (struct hkl_bucket*)(HKL_ADDRESS(caller->callees) + offset);
}

HKL_INLINE struct hkl_path* hkl_find_in_chain(struct hkl_path* path, uint64_t name) {
  while (path != NULL && path->name != name) path = path->next_in_bucket;
  return path;
}

/* At the end of its chain, so that a bucket whose first is in use never changes. */
HKL_COLD void hkl_link_callee(struct hkl_path* caller, struct hkl_path* path) {
  struct hkl_bucket* bucket = hkl_bucket_for(caller, path->name_hash);
  struct hkl_path** link = &bucket->first;
  while (*link != &hkl_no_path) link = &(*link)->next_in_bucket;
  path->next_in_bucket = &hkl_no_path;
  *link = path;
  bucket->counters = HKL_CALLS(bucket->first);
}

/* A collision costs a call a tenth more, so a table grows to avoid one, and a small table further
 * than a large one. Returns false if it stays as it is. */
HKL_COLD bool hkl_grow_callees(struct hkl_thread* thread, struct hkl_path* caller) {
  const struct hkl_bucket* old = caller->callees;
  const size_t old_size = caller->callee_mask / sizeof *old + 1;
  const size_t bytes = 4 * old_size * sizeof *old;
  if (old_size > hkl_max(caller->callee_count, hkl_min(16 * (size_t)caller->callee_count, 64)) ||
      !hkl_has_room_for(HKL_OWN_TALLY, bytes))
    return false;
  struct hkl_bucket* larger = (struct hkl_bucket*)hkl_allocate(thread, &thread->writer, bytes);
  if (larger == NULL) return false;
  for (size_t index = 0; index < 4 * old_size; ++index) larger[index].first = &hkl_no_path;
  caller->callees = larger;
  caller->callee_mask = (uint32_t)(bytes - sizeof *old);
  for (size_t index = 0; index < old_size; ++index) {
    for (struct hkl_path *path = old[index].first, *next; path != &hkl_no_path; path = next) {
      next = path->next_in_bucket;
      hkl_link_callee(caller, path);
    }
  }
  return true;
}

HKL_COLD void hkl_list_in_row(struct hkl_path* path) {
  struct hkl_row* row = hkl_row_of(hkl_node_of(path));
  while (!HKL_REPLACE(row->paths, path->next_of_row, path)) {
  }
  while (path->next_of_row == NULL &&
         !HKL_REPLACE(hkl_memory->rows_with_paths, row->next_with_paths, row)) {
  }
}

/* Takes the tallies whose names are retired out of one bucket. An address that is used again and
 * again would otherwise leave a long chain there. */
HKL_COLD void hkl_sweep_bucket(struct hkl_path* caller, uint32_t name_hash) {
  struct hkl_bucket* bucket = hkl_bucket_for(caller, name_hash);
  for (struct hkl_path** link = &bucket->first; *link != &hkl_no_path;) {
    struct hkl_path* path = *link;
    if (HKL_PEEK(path->name) != HKL_NO_NAME) {
      link = &path->next_in_bucket;
      continue;
    }
    *link = path->next_in_bucket;
    path->next_in_bucket = NULL;
    --caller->callee_count;
  }
  bucket->counters = HKL_CALLS(bucket->first);
}

/* For a tally that has no name. */
HKL_COLD void hkl_give_name(struct hkl_thread* thread, struct hkl_path* caller,
                            struct hkl_path* path, uint64_t name) {
  if (!path->is_listed) hkl_list_in_row(path);
  path->is_listed = true;
  hkl_sweep_bucket(caller, path->name_hash);
  path->name_hash = hkl_hash_of_name(name);
  hkl_sweep_bucket(caller, path->name_hash);
  HKL_POKE(path->name, name);
  ++caller->callee_count;
  while (hkl_bucket_for(caller, path->name_hash)->first != &hkl_no_path &&
         hkl_grow_callees(thread, caller)) {
  }
  hkl_link_callee(caller, path);
}

HKL_COLD void hkl_forget_in_row(const struct hkl_row* row, const char* name) {
  for (struct hkl_path* path = HKL_LOAD(row->paths); path != NULL; path = path->next_of_row) {
    if (name == NULL || HKL_PEEK(path->name) == HKL_ADDRESS(name))
      HKL_POKE(path->name, HKL_NO_NAME);
  }
}

/* For any thread, which need not be in an update. Null stands for all names. */
HKL_COLD void hkl_forget_name(const char* name) {
  if (hkl_open_header() == NULL) return;
  if (name == NULL) {
    for (const struct hkl_row* row = HKL_LOAD(hkl_memory->rows_with_paths); row != NULL;
         row = row->next_with_paths)
      hkl_forget_in_row(row, NULL);
    return;
  }
  const uint64_t word = HKL_ADDRESS(name);
  const struct hkl_hook* hook = (const struct hkl_hook*)hkl_find_shared(NULL, HKL_METHOD_KEY);
  const struct hkl_entry* row =
      hook != NULL ? hkl_find_shared(hook, hkl_key_of_labels(&hook->fields[0][HKL_LABEL], &word))
                   : NULL;
  if (row != NULL) hkl_forget_in_row((const struct hkl_row*)row, name);
}

/* Calls that take this long on average are all timed, which costs them about a hundredth. */
#define HKL_PRICE_OF_TIMING_NS 2000

/* Returns the new tally, even if the thread's table has another like it. */
HKL_COLD struct hkl_path* hkl_make_path(struct hkl_thread* thread, enum hkl_need need,
                                        const struct hkl_node* node, uint64_t key) {
  struct hkl_path* path =
      (struct hkl_path*)hkl_begin_entry(thread, need, &node->entry, HOOKLINE_LANE_CALLS, 0,
                                        sizeof *path, sizeof(struct hookline_lane_calls));
  if (path == NULL) return NULL;
  hkl_start_path(path);
  path->entry.key = key;
  path->gap = 1;
  path->credit_ns = 256 * HKL_PRICE_OF_TIMING_NS;
  struct hkl_path* first = (struct hkl_path*)hkl_finish_entry(thread, &path->entry);
  if (first == path || first->entry.is_shared) return first;
  path->namesake = first->namesake;
  return first->namesake = path;
}

/* A tally of that node for this thread, or null. With a name, it is the one that the caller's table
 * gets for that address, since several that are in use at once may have the same text. */
HKL_COLD struct hkl_path* hkl_path_at(struct hkl_thread* thread, const struct hkl_node* node,
                                      struct hkl_path* caller, uint64_t name) {
  enum { most_namesakes = 32 }; /* further addresses are looked up by their text each time */
  const uint64_t key = node->is_cut ? 0 : HKL_ADDRESS(caller);
  const bool takes_name = name != HKL_NO_NAME && !node->is_cut && !caller->entry.is_shared &&
                          !hkl_is_overflow(hkl_row_of(node));
  struct hkl_path* path = (struct hkl_path*)hkl_find_own(thread, node, key);
  for (int left = most_namesakes; takes_name && path != NULL && HKL_PEEK(path->name) != HKL_NO_NAME;
       path = path->namesake) {
    if (--left == 0) return path;
  }
  if (path == NULL) path = hkl_make_path(thread, HKL_OWN_TALLY, node, key);
  if (path != NULL) {
    if (takes_name) hkl_give_name(thread, caller, path, name);
    return path;
  }
  path = (struct hkl_path*)hkl_find_shared(node, 0);
  return path != NULL
             ? path
             : hkl_make_path(thread, node->is_cut ? hkl_row_of(node)->details : HKL_PATH, node, 0);
}

HKL_INLINE bool hkl_is_repeat(const struct hkl_frame* frame) {
  const struct hkl_node* node = hkl_node_of(frame->call.path);
  return node != NULL && node->is_repeat;
}

/* Whether that method is among the open calls. A deep recursion is passed over in one step: a frame
 * that repeats a method knows the nearest one below it that does not. */
static bool hkl_is_open(const struct hkl_frame* top, const struct hkl_row* row) {
  for (; top->previous != NULL; top = hkl_is_repeat(top) ? top->below_repeats : top->previous) {
    const struct hkl_node* node = hkl_node_of(top->call.path);
    if (node != NULL && hkl_row_of(node) == row) return true;
  }
  return false;
}

HKL_COLD const struct hkl_node* hkl_node_for(struct hkl_thread* thread, struct hkl_row* row,
                                             enum hookline_lane_kind kind, uint32_t detail,
                                             uint32_t depth) {
  struct hkl_node* node = (struct hkl_node*)hkl_find_shared(row, hkl_key_of(kind, detail));
  if (node != NULL) return node;
  const bool is_cut = kind == HOOKLINE_LANE_CUT_PATH;
  node =
      (struct hkl_node*)hkl_begin_entry(thread, is_cut ? row->details : HKL_PATH, &row->entry, kind,
                                        detail, sizeof *node, sizeof(struct hookline_lane_record));
  if (node == NULL) return NULL;
  node->depth = depth;
  node->is_cut = is_cut;
  node->is_repeat = is_cut && detail != 0;
  if (!is_cut && hkl_is_open(thread->top, row))
    ((struct hookline_lane_record*)node->entry.record)->detail |= HOOKLINE_LANE_RECURSIVE;
  return (const struct hkl_node*)hkl_finish_entry(thread, &node->entry);
}

/* For a call that its caller's table lacks. Null if the lane is full. */
HKL_COLD struct hkl_path* hkl_path_for(struct hkl_thread* thread, const uint64_t* words,
                                       const struct hookline_record* record) {
  struct hkl_hook* hook = hkl_hook_for(thread, HKL_METHOD_KEY, record);
  struct hkl_row* row = hook != NULL ? hkl_row_for(thread, hook, words, record) : NULL;
  if (row == NULL) return NULL;
  struct hkl_path* caller = thread->top->call.path;
  const struct hkl_node* outer = hkl_node_of(caller);
  const uint32_t depth = outer != NULL ? outer->depth + 1 : 1;
  const struct hkl_node* node = depth <= HOOKLINE_LANE_MAX_PATH_DEPTH
                                    ? hkl_node_for(thread, row, HOOKLINE_LANE_PATH,
                                                   outer != NULL ? outer->entry.offset : 0, depth)
                                    : NULL;
  struct hkl_path* path = node != NULL ? hkl_path_at(thread, node, caller, words[0]) : NULL;
  if (path != NULL) return path;
  node = hkl_node_for(thread, row, HOOKLINE_LANE_CUT_PATH, hkl_is_open(thread->top, row),
                      HOOKLINE_LANE_MAX_PATH_DEPTH);
  return node != NULL ? hkl_path_at(thread, node, caller, words[0]) : NULL;
}

#endif
