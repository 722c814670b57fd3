/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The structs that the BPF programs share with the collector. Both are built into one binary, so
 * this layout is private and has no version. */
#ifndef HOOKLINE_BPF_ABI_H
#define HOOKLINE_BPF_ABI_H

#include <hookline_bpf/evidence_abi.h>
#include <linux/types.h>

#ifdef __cplusplus
#define HL_ASSERT static_assert
#else
#define HL_ASSERT _Static_assert
#endif

enum {
  HL_MAX_VALUES = 12,   /* label parts and sums of one event */
  HL_MAX_TEXT = 256,    /* bytes kept of one string */
  HL_MAX_SITES = 16384, /* distinct site descriptions */
  HL_MAX_ARGUMENTS = 32768,
  HL_MAX_LINKS = 65536,
  HL_MAX_PROCESSES = 16384, /* with probes, and alive at once */
  HL_MAX_RUNTIMES = 20,     /* under per-file links */
  HL_MAX_OPEN_SPANS = 65536,
  HL_MAX_DEPTH = 16384, /* of one event's spans on one thread, where they pair by order */
  HL_MAX_CALL_CLOCKS = 65536,
  HL_MAX_CALLING_THREADS = 65536, /* whose coroutine is known */
  HL_MAX_CALL_PATHS = 262144,     /* of all live processes */
  HL_MAX_PATH_DEPTH = 256,
  HL_MAX_PREFIXES = 32, /* that mark a pause's operation as the garbage collector's */
  HL_PREFIX_BYTES = 16,
  HL_SUB_BUCKET_BITS = 4, /* sixteen to an octave keep a percentile within 3.2% */
  HL_SUB_BUCKETS = 1 << HL_SUB_BUCKET_BITS,
  HL_MAX_PATH = 256
};

/* The buckets of `serve`: 1, 2.5 and 5 times each power of ten, from 10 µs to 10 s. */
#define HL_DECADE(ns) (ns), 5 * (ns) / 2, 5 * (ns)
#define HL_FIXED_BOUNDS_NS                                                                  \
  HL_DECADE(10000ULL), HL_DECADE(100000ULL), HL_DECADE(1000000ULL), HL_DECADE(10000000ULL), \
      HL_DECADE(100000000ULL), HL_DECADE(1000000000ULL), 10000000000ULL
enum { HL_FIXED_BOUNDS = 19 };

/* A subject is one runtime in one process. The attach cookie names it, the link and the site. A
 * per-file link serves many processes, so its cookie has the runtime in the subject's place. */
#define HL_COOKIE(subject, link, site) ((__u64)(subject) << 32 | (__u64)(link) << 16 | (site))

/* A recipe's result has the number of its word for a base. */
enum hl_place { HL_CONSTANT, HL_REGISTER, HL_MEMORY, HL_RESULT };

enum hl_role {
  HL_NUMBER,       /* a label part */
  HL_TEXT,         /* a label part that ends at a NUL */
  HL_COUNTED_TEXT, /* a label part whose length is the next argument */
  HL_AMOUNT        /* added to a sum */
};

/* Where a value is, and what it is for. A register is the number of its word in pt_regs. */
struct hl_argument {
  __s64 constant; /* or the displacement of a memory operand */
  __u8 place;
  __u8 base;
  __u8 index;
  __u8 scale; /* 0 without an index */
  __u8 size : 4;
  __u8 is_signed : 1;
  __u8 high_byte : 1; /* %ah and its kin */
  __u8 role;
  __u8 slot; /* in hl_row.values */
  __u8 unused;
};

/* Padded with NULs. It takes the place of one hl_argument in their table. */
struct hl_prefix {
  char bytes[HL_PREFIX_BYTES];
};

enum hl_action {
  HL_COUNT,
  HL_BEGIN,
  HL_END,
  HL_UNWIND, /* ends the calls that an exception has left; see coroutines.bpf.h */
  HL_SWITCH, /* the thread goes on in another coroutine; see switches.bpf.h */
  HL_START,  /* a new coroutine takes a number that an abandoned one may have had */
  HL_TELL,   /* reports the hl_change that the site has for its test value */
  /* pauses.bpf.h explains these four. */
  HL_PAUSE_BEGIN,
  HL_PAUSE_OPERATION,
  HL_PAUSE_END,
  HL_PAUSE_EXIT
};

enum hl_pause_kind { HL_GC_PAUSES = 1, HL_VM_PAUSES = 2 };

enum hl_pairing {
  HL_BY_TOKEN,  /* both probes carry one unique value */
  HL_BY_STACK,  /* an end closes the latest begin */
  HL_OUTERMOST, /* nested spans are part of the one around them */
  HL_BURST      /* several begins in a row, and then several ends, are one span */
};

enum hl_test { HL_ALWAYS, HL_EQUAL, HL_NOT_EQUAL, HL_LESS, HL_GREATER };

enum hl_site_flag {
  HL_END_REPEATS_LABELS = 1, /* so it can pick its begin from among abandoned ones */
  HL_END_ADDS_LABELS = 2,    /* so the span moves to another row when it ends */
  HL_END_HAS_AMOUNTS = 4,
  HL_IS_CALL = 8, /* a method's span, which has a self time and a path */
  HL_STREAMED = 16,
  HL_HAS_FIELDS = 32,    /* its event has, at the begin or at the end */
  HL_AT_ANY_LENGTH = 64, /* a timeline needs the short spans too */
  HL_IS_GAUGE = 128,     /* its one amount is a reading, for the slot HL_GAUGE_LAST */
  HL_HAS_RECIPE = 256,
  HL_ON_ANY_THREAD = 512, /* its span may end on another thread than it began on */
  HL_HAS_DURATION = 1024, /* it is told how long the span took that ends there */
  HL_ON_COROUTINE = 2048, /* it is told the coroutine, and at a begin the depth of the stack */
  HL_FOLLOWS_SWITCHES =
      4096 /* its call belongs to the coroutine that the thread last switched to */
};

/* What a site's event can tell about pauses and memory; see evidence.bpf.h. */
enum hl_clue { HL_NO_CLUE, HL_CLUE_PAUSE, HL_CLUE_CAUSE, HL_CLUE_COLLECTION, HL_CLUE_HEAP };

/* Which stacks a site takes; see stacks.bpf.h. */
enum hl_stack_part { HL_EVENT_STACK = 1, HL_PAUSE_STACK = 2, HL_HOLDER_STACK = 4 };

/* Its arguments lie in a row: the one that is tested, if any; the token, if any; the operands; the
 * prefixes of a pause's operation; its duration, or its coroutine and depth; the fields that are
 * streamed. */
struct hl_site {
  __s64 test_value;
  __u64 address; /* as its file was linked, if it has a recipe */
  __u32 first_argument;
  __u32 first_step;
  __u16 event;
  __u16 flags;
  __u8 action;
  __u8 pairing;
  __u8 test;
  __u8 operand_count;
  __u8 first_field; /* from first_argument */
  __u8 field_count;
  __u8 pause_kinds; /* those that are counted; 0 unless the site is of a pause */
  __u8 prefix_count;
  __u16 first_told; /* of the duration or the coroutine, from first_argument */
  __u8 clue;
  __u8 stack_parts;
  __u16 first_stack_step;
  __u16 first_holder_step;
  __u32 namer; /* of its stacks */
};

/* The hash of real labels always has bit 2 set. */
enum {
  HL_NO_ROW = 0,
  HL_OVERFLOW_ROW = 1,
  HL_UNREADABLE_LABELS = 2,
  HL_STRAY_ENDS_ROW = 3, /* its `ended` is the event's share of ends_without_begin */
  HL_LABELS_MARK = 4
};

struct hl_row_key {
  __u64 labels;
  __u32 subject;
  __u16 event;
  __u16 octave; /* in the histogram map; otherwise 0 */
};

/* A span counts when it begins, so a call that never returns is still a call. */
struct hl_row {
  __u64 count;
  __u64 moved; /* of count, the spans that went on to another row, or that their end called off */
  __u64 ended;
  __u64 total_ns;
  __u64 max_ns;
  __u64 rows_made;             /* in the overflow row, for the cap */
  __u64 values[HL_MAX_VALUES]; /* a number, the hash of a text, or a sum */
  __u64 self_ns;               /* of calls, whose total_ns counts a recursion's time once */
};

/* The slots of hl_row.values in which a gauge has its figures. Its labels have those before. */
enum {
  HL_MAX_GAUGE_LABELS = HL_MAX_VALUES - 4,
  HL_GAUGE_LAST = HL_MAX_GAUGE_LABELS,
  HL_GAUGE_TIME, /* of the last reading */
  HL_GAUGE_MIN,
  HL_GAUGE_MAX
};

/* An extreme is stored XORed with its mask. As an unsigned number, it then only rises. */
#define HL_MIN_MASK 0x7fffffffffffffffULL
#define HL_MAX_MASK 0x8000000000000000ULL

/* Octave 0 holds 0 to 15 ns. Octave n holds 2^(n+3) to 2^(n+4) ns, in equal parts. With
 * fixed buckets, the octaves simply hold those in a row. */
struct hl_octave {
  __u64 counts[HL_SUB_BUCKETS];
};

struct hl_text_key {
  __u64 hash;
  __u32 subject;
  __u32 unused;
};

struct hl_text {
  char bytes[HL_MAX_TEXT];
  __u64 length; /* one more than the bytes hold, if the string went on */
};

/* What one hit's operands came to. */
struct hl_operands {
  __u64 labels;
  __u64 values[HL_MAX_VALUES];
  __u64 amount_slots;
};

/* Spans pair and nest within a stack, which has a thread's number or a coroutine's. */
enum hl_stack_kind {
  HL_THREAD_STACK,
  HL_COROUTINE_STACK,
  HL_UNKNOWN_STACK /* whichever one that thread runs until its next switch */
};

struct hl_current_stack {
  __u64 coroutine; /* 0 is the thread's own stack */
  __u64 pid;
  __u64 own_number; /* of the stack that counts as its own, where switches say which they leave */
  __u64 own_kind;   /* the hl_stack_kind of that stack */
};

struct hl_span_key {
  __u64 slot;  /* a token, a depth or a label hash, by the pairing */
  __u64 stack; /* 0 for a span that pairs within the whole process */
  __u32 subject;
  __u16 event;
  __u16 stack_kind;
};

enum { HL_NO_CALLER = 0, HL_CUT_PATH = 1 };

/* One chain of callers. Its key has the chain's hash for labels. */
struct hl_path {
  __u64 caller;
  __u64 row;
  __u64 calls;
  __u64 self_ns;
};

/* Of a stack, with HL_NO_ROW for its key's slot; or of a method on it, with the method's row. */
struct hl_call_clock {
  __u64 counted_ns;
  __u64 depth; /* of the stack's latest call, or the method's outermost */
  __u64 path;  /* of the stack's latest call */
};

struct hl_call {
  __u64 labels; /* as in hl_operands */
  __u64 depth;
  __u64 stack_mark_ns;
  __u64 method_mark_ns;
  __u64 caller;
  __u64 path;
  __u64 stack_bytes; /* in use at its begin, on a coroutine */
  __u64 stack;       /* on which it began; these two are as in hl_span_key */
  __u64 stack_kind;
};

struct hl_span {
  __u64 start_ns; /* 0 once a burst has ended */
  __u64 row;
  __u64 depth; /* in a stack's outermost entry */
  union {
    struct hl_operands operands;
    struct hl_call call; /* once it is counted, a call has no use for its values */
  };
};

/* A record of the stream is one of these, or the used part of an hl_record, which is longer. */
struct hl_gap {
  __u64 from_ns;
  __u64 until_ns;
  __u64 events;
  __u64 subject;
};

/* In a record, a coroutine takes the place of a thread, with this bit set. No thread's number has
 * it. */
enum { HL_COROUTINE_MARK = 1 << 30 };

/* A record has fewer bits for a coroutine than a program has. */
static inline __attribute__((always_inline)) __u32 hl_track_of(__u64 coroutine) {
  const __u64 hash = coroutine * 0x9e3779b97f4a7c15ULL >> 34;
  return (__u32)(coroutine < HL_COROUTINE_MARK ? coroutine : hash) | HL_COROUTINE_MARK;
}

struct hl_record_head {
  __u64 start_ns;
  __u64 end_ns;
  __u32 subject;
  __u32 thread;
  char thread_name[16];
  __u16 event;
  __u16 field_bytes;
  __u32 stack; /* its number, or 0 */
};

/* Strings stop at HL_FIELD_TEXT_BYTES, which leaves room for any numbers after them. */
enum { HL_FIELD_BYTES = 896, HL_FIELD_TEXT_BYTES = 632 };
enum { HL_FIELD_LENGTH = 0x1ff, HL_FIELD_CUT = 0x4000, HL_FIELD_UNREADABLE = 0x8000 };

/* Each value is a 16-bit tag, and then as many bytes as the tag says. The begin's come first. */
struct hl_record {
  struct hl_record_head head;
  char fields[HL_FIELD_BYTES];
};

struct hl_pause {
  __u64 start_ns; /* 0 unless one is open */
  __u64 row;      /* if it turns out to be a vm_pause */
  __u16 gc_event;
  __u8 has_operation;
  __u8 is_gc;
  __u32 has_begun;                    /* this pause, or an earlier one */
  __u64 stopped_ns;                   /* when its first operation began */
  struct hl_operation_name operation; /* the one that decides its kind */
  struct hl_operation_name latest_operation;
};

/* Samples of a lock's holder, and the waiting that they stood for. */
struct hl_lost_holders {
  __u64 samples;
  __u64 waited_ns;
};

struct hl_losses {
  __u64 map_full;
  __u64 unreadable;
  __u64 ends_without_begin;
  __u64 cut_pauses;       /* that lacked their begin or their end */
  __u64 cut_pause_end_ns; /* of the pause that was under way when the watch began */
  __u64 begins_dropped;   /* counted, but not kept for their ends */
  __u64 rows_made;        /* for the cap */
  __u64 call_rows_made;   /* its share of the cap on all processes' */
  __u64 ring_full;        /* counted, but not streamed */
  struct hl_gap gap;      /* the latest of those, until a record tells of them */
  struct hl_pause pause;  /* a loss if it is still open when the watch ends */
  struct hl_subject_evidence evidence;
  __u64 unreadable_stacks; /* their events are counted all the same */
  __u64 stacks_without_room;
  struct hl_lost_holders unreadable_holders;
  struct hl_lost_holders holders_without_room;
};

HL_ASSERT(sizeof(struct hl_argument) == 16, "no hidden padding");
HL_ASSERT(sizeof(struct hl_prefix) == sizeof(struct hl_argument), "they share a table");
HL_ASSERT(sizeof(struct hl_site) == 48, "no hidden padding");
HL_ASSERT(sizeof(struct hl_gap) < sizeof(struct hl_record_head), "the size tells them apart");
HL_ASSERT(HL_FIELD_TEXT_BYTES + 2 * HL_MAX_VALUES * 10 + 2 <= HL_FIELD_BYTES, "every number fits");
HL_ASSERT(sizeof(struct hl_call) < sizeof(struct hl_operands), "a call keeps its amount_slots");
HL_ASSERT(sizeof(struct hl_row_key) == 16, "a key must have no hidden padding");
HL_ASSERT(sizeof(struct hl_text_key) == 16, "a key must have no hidden padding");
HL_ASSERT(sizeof(struct hl_span_key) == 24, "a key must have no hidden padding");

#endif
