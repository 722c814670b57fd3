/* What the lane keeps in its *arena*, which is the process's private memory. The kernel wipes the
 * arena in a forked child, which so starts afresh. Nothing in it is ever freed or moved. */
#ifndef HKL_STATE_H
#define HKL_STATE_H

#include "base.h"

/* A record of the file, as the process knows it. Entries are found in tables (table.h). */
struct hkl_entry {
  uint64_t key;
  const void* scope; /* what it belongs to */
  struct hkl_entry* children[2];
  uint32_t offset; /* of the record */
  bool is_shared;  /* by all threads, so its counters need atomic additions */
  void* record;
};

/* Where the next entries and records go. */
struct hkl_writer {
  char* block; /* of the arena */
  char* chunk; /* of the file */
  uint32_t block_bytes_left;
  uint32_t chunk_offset;
  uint32_t chunk_bytes_used;
  bool is_taken;
};

/* One place in a table of callees: the first of a chain, and that one's record. */
struct hkl_bucket {
  struct hkl_path* first;
  struct hookline_lane_calls* counters;
};

/* A tally of one call path (paths.h). Its scope is the path's hkl_node. */
struct hkl_path {
  struct hkl_entry entry;
  uint64_t name; /* the address of the Symbol by which its caller's table has it */
  struct hkl_path* next_in_bucket;
  struct hkl_bucket* callees;
  uint32_t callee_mask; /* for a place's offset in bytes */
  int32_t calls_until_timed;

  uint32_t gap; /* the calls that the next timed one stands for */
  int32_t credit_ns;
  uint32_t callee_count;
  uint32_t name_hash; /* by which that table has it, even once the name is retired */
  bool is_listed;     /* in its row */
  struct hkl_path* namesake;
  struct hkl_path* next_of_row;
  struct hkl_bucket only_callee; /* its first table */
};

/* A call that has begun. The shortcut fills in only the first four. */
struct hkl_call {
  uint64_t token;
  struct hkl_path* path;
  struct hookline_lane_calls* counters; /* the path's record, one load nearer */
  uint64_t tick;                        /* at its begin, or HKL_TIMED */
  /* Two readings between which it began. They are valid if `stamp` equals the token. */
  uint64_t earliest;
  uint64_t latest;
  uint64_t stamp;
  uint64_t weight; /* of a timed call */
};

#define HKL_TIMED UINT64_MAX

/* One place on a stack of calls. Those above the top wait for the next calls. */
struct hkl_frame {
  struct hkl_call call;
  struct hkl_frame* next;
  struct hkl_frame* previous;
  struct hkl_stack* stack;
  struct hkl_frame* below_repeats; /* see hkl_is_open */
  uint32_t depth;
  uint32_t next_free; /* an offset in the arena */
};

/* The open calls of a thread's own stack, or of a coroutine. */
struct hkl_stack {
  struct hkl_frame bottom; /* it stands for no caller */
  struct hkl_frame* top;   /* while no thread runs it */
  struct hkl_thread* last_thread;
  uint64_t id;
};

#define HKL_THREAD_ROOT_BITS 5
#define HKL_SHARED_ROOT_BITS 9
#define HKL_BERTH_ROOT_BITS 8

/* It passes to another thread when its own ends, tallies and all. */
struct hkl_thread {
  const void* owner; /* the address of the thread's hkl_self, or null */
  struct hkl_thread* next;
  struct hkl_frame* top; /* during an update; otherwise hkl_top has it */
  struct hkl_stack* stack;
  struct hookline_lane_header* header;
  struct hookline_lane_clock clock;
  uint64_t last_reading;
  uint64_t random;
  bool has_clock;         /* when the thread first counted; it may have lost it since */
  uint32_t lacks_counter; /* 1 unless it has a clock, and that is the cycle counter */
  struct hkl_parked* parked;
  struct hkl_stack* spare_stack;
  struct hkl_writer* open_writer;
  struct hkl_writer writer;
  struct hkl_path root; /* the caller of its outermost calls */
  struct hkl_stack own_stack;
  struct hkl_stack full_stack; /* takes no calls; for a coroutine that found no room */
  struct hkl_entry* table[1 << HKL_THREAD_ROOT_BITS];
};

/* Memory is counted under three heads, so that none can take the room of another. */
enum hkl_account { HKL_FOR_THREADS, HKL_FOR_ALL, HKL_FOR_STACKS, HKL_ACCOUNTS };

/* The start of the arena. */
struct hkl_arena {
  struct hookline_lane_header* header; /* null until the file is open */
  bool was_tried;
  bool has_no_heirs; /* no thread has pointers into it from before a fork */
  bool is_growing;
  bool may_not_sleep;
  uint32_t threads_waiting; /* to grow the lane */
  uint32_t consents_used;   /* a futex, on which further threads sleep */
  uint32_t questions_asked;
  int32_t questions_to_skip;
  uint32_t late_answers;
  uint64_t silent_since;

  uint64_t salt; /* in every token */
  size_t file_taken[HKL_ACCOUNTS];
  size_t arena_taken[HKL_ACCOUNTS];
  struct hkl_thread* threads;
  struct hkl_row* rows_with_paths;
  uint64_t free_frames; /* a count of changes times 2^32, and an offset */
  struct hkl_writer writers[8];
  struct hkl_entry* table[1 << HKL_SHARED_ROOT_BITS];
  struct hkl_berth* berths[1 << HKL_BERTH_ROOT_BITS];
};

static struct hkl_arena* hkl_memory;

/* The header's tick. */
static const uint64_t* hkl_tick;

/* It has no next frame and no token, so the shortcut refuses every call on it. So does a frame that
 * a fork has wiped. */
static struct hkl_frame hkl_no_frame;

/* The thread's innermost call. It is hkl_no_frame before the thread has counted, and during an
 * update, which a signal handler must not join. */
HKL_PER_THREAD struct hkl_frame* hkl_top = &hkl_no_frame;
HKL_PER_THREAD struct hkl_thread* hkl_self;
HKL_PER_THREAD uint64_t hkl_coroutine; /* the last that the thread has named, even before a lane */

/* From its lowest bit, a token has the hookline_token_bit values, these two flags, the offset in
 * the arena of its frame or span, the lane's salt, and a serial number of that frame or span. */
#define HKL_TOKEN_AUDIENCE UINT64_C(15)
#define HKL_TOKEN_IS_CALL UINT64_C(16)
#define HKL_TOKEN_IS_DROPPED UINT64_C(32) /* so its end has nothing to add */
#define HKL_TOKEN_OFFSET UINT64_C(0xfffffc0)
#define HKL_TOKEN_SALT UINT64_C(0xfff0000000)
#define HKL_TOKEN_STEP (UINT64_C(1) << 40)

static struct hookline_lane_header* hkl_open_header(void) {
  struct hkl_arena* memory = HKL_LOAD(hkl_memory);
  return memory != NULL ? HKL_LOAD(memory->header) : NULL;
}

/* A collector reads the counter while it changes, which is safe for an aligned word. */
HKL_INLINE void hkl_count(const struct hkl_entry* tally, uint64_t* counter, uint64_t amount) {
  if (HKL_UNLIKELY(tally->is_shared)) {
    HKL_ADD(*counter, amount);
  } else {
    *counter += amount;
  }
}

#endif
