/* The binary layout of the fast lane: what a program and the collector share.
 *
 * A lane is a sealed memfd. The file has its full size from the start, but it is sparse, and the
 * process maps only as much of it as it needs. It holds the header, then the ring of slow calls,
 * and then chunks of records. One thread at a time appends records to a chunk.
 *
 * Some records only name a thing: a hook, a row, a call path. The process has one of each. The
 * others are *tallies*, which hold the counters of such a thing. It may have many, usually one for
 * each thread, and the collector adds them up.
 *
 * A record refers to another by its *offset*. That counts through the file without the ring, and as
 * if the header filled a chunk. The record that is referred to always has the lower serial number.
 *
 * A collector reads one version of this layout, and a program with any other traps instead. So the
 * layout can grow within a version, in three ways:
 *
 * - A record of a new kind, for figures that an older collector can do without. That collector
 *   skips it.
 * - A word that is reserved here. It is 0 until somebody gives it a meaning.
 * - A bit of the header's `features`, for a change that an older collector would misread. That
 *   collector refuses the lane.
 */
#ifndef HOOKLINE_LANE_LAYOUT_H
#define HOOKLINE_LANE_LAYOUT_H

#include <stdint.h>

/* Section `.note.hookline.lane` has one note of this type for each copy of the lane. Its body is a
 * hookline_lane_control for each hookline_lane_control_kind. */
#define HOOKLINE_LANE_VERSION 3

#define HOOKLINE_LANE_FILE_NAME "hookline-lane"
#define HOOKLINE_LANE_MAGIC 0x656e616cU
#define HOOKLINE_LANE_MAX_BYTES (UINT64_C(64) << 20)
#define HOOKLINE_LANE_CHUNK_BYTES UINT64_C(4096)
#define HOOKLINE_LANE_RING_BYTES (15 * HOOKLINE_LANE_CHUNK_BYTES)

/* A site and its semaphore, as addresses. A collector raises a semaphore by probing the site. */
struct hookline_lane_control {
  uint64_t site;
  uint64_t semaphore;
};

enum hookline_lane_control_kind {
  HOOKLINE_LANE_WANTED,   /* runs now and then while events trap for want of a lane */
  HOOKLINE_LANE_MADE,     /* runs when the lane needs a collector's attention */
  HOOKLINE_LANE_OFFER,    /* never runs; raised to 2, it tells the asking thread that it is safe */
  HOOKLINE_LANE_TIME_ALL, /* never runs; raised, it has every call timed */
  HOOKLINE_LANE_CONTROLS
};

/* How to read the time, which the collector has found out. A *reading* is in the unit of that
 * clock: cycles, or the nanoseconds of the process's CLOCK_MONOTONIC. */
struct hookline_lane_clock {
  uint64_t ns_per_cycle; /* times 2^32; 0 means clock_gettime */
  uint64_t reading_ns;   /* what one reading adds to a duration */
};

static inline uint64_t hookline_lane_read_cycles(void) {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t cycles = 0;
  __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(cycles));
  return cycles;
#else
  return 0;
#endif
}

enum hookline_lane_state {
  HOOKLINE_LANE_UNREAD, /* no collector has the file yet, so a crash would lose its counts */
  HOOKLINE_LANE_COUNTING
};

/* The process's threads when its lane was opened. One that was already running may have given up
 * its clock, which only the thread itself can find out, by a system call. */
enum hookline_lane_threads {
  HOOKLINE_LANE_ONE_THREAD,
  HOOKLINE_LANE_SEVERAL_THREADS,
  HOOKLINE_LANE_SOME_CONFINED /* by seccomp, so that call could be fatal */
};

/* A thread asks whether it may make system calls, and spins until a collector has looked at its
 * seccomp filters. The answer repeats the question, with HOOKLINE_LANE_YES if it may. */
struct hookline_lane_question {
  uint64_t asked; /* a serial number times 2^32, the topic, and the thread's ID as it knows it */
  uint64_t answer;
};

#define HOOKLINE_LANE_MAY_GROW UINT64_C(0)
#define HOOKLINE_LANE_MAY_CHILD_OPEN (UINT64_C(1) << 31)
#define HOOKLINE_LANE_ASKER_MASK UINT64_C(0x7fffffff)
#define HOOKLINE_LANE_YES (UINT64_C(1) << 63)
#define HOOKLINE_LANE_QUESTIONS 32U

/* A collector that wants calls stores a reading in the header's `tick` at this interval. A tick
 * that stood for longer than HOOKLINE_LANE_LATE_NS is logged as a stall. */
#define HOOKLINE_LANE_TICK_NS UINT64_C(2000000)
#define HOOKLINE_LANE_LATE_NS (2 * HOOKLINE_LANE_TICK_NS)
#define HOOKLINE_LANE_STALLS 32U

/* No call of this length is missed, unless the tick stood still for as long. */
#define HOOKLINE_LANE_SLOW_NS UINT64_C(20000000)

struct hookline_lane_stall {
  uint64_t tick;  /* written last */
  uint64_t until; /* a reading by which the tick had changed */
};

/* `magic`, `version` and `state` have the same places in every version. */
struct hookline_lane_header {
  uint32_t magic;
  uint32_t version;
  char runtime[24]; /* whose rows these are; empty for a program's own hooks */
  uint64_t chunks;  /* in use, the header's included */
  uint64_t features;
  uint64_t reserved_for_process[4];

  /* A collector writes the first three once, and `state` last. */
  uint64_t state;
  struct hookline_lane_clock clock;
  uint64_t threads;
  uint64_t shortest_streamed_ns; /* of a call that goes into the ring; 0 means that none does */
  uint64_t gauge_round;          /* a collector adds one, to get extremes from now on */

  /* Every call reads this, so nothing else may share its cache line. */
  uint64_t tick;
  uint64_t beside_tick[7];

  /* What the process could not record. */
  uint64_t uncounted;
  uint64_t ends_without_begin;
  uint64_t left_to_twin; /* events of a leased hook that only a collector with probes has had */
  uint64_t unbucketed;   /* durations that are in a total, but in no histogram */
  uint64_t clock_denied; /* times that a thread wanted to read the clock, and could not */
  uint64_t forks_unanswered;
  uint64_t doubtful_calls; /* that may have been slow, but began while the tick stalled */
  uint64_t reserved_for_losses[9];

  uint64_t records;  /* the last serial number that was given out */
  uint64_t readings; /* of gauges, which this puts in order */
  uint64_t streamed; /* calls that have been given a place in the ring */
  uint64_t stall_count;
  struct hookline_lane_stall stalls[HOOKLINE_LANE_STALLS];

  uint64_t answer_rounds; /* a collector adds one whenever it has answered something */
  struct hookline_lane_question questions[HOOKLINE_LANE_QUESTIONS];
};

/* The ring is never read destructively, so any number of collectors can follow it. Call number n,
 * counted from 1, has the place (n - 1) % HOOKLINE_LANE_RING_PLACES. */
struct hookline_lane_slow_call {
  uint64_t number; /* 0 while the rest is being written */
  uint32_t row;    /* an offset */
  uint32_t thread; /* its ID as it knows it */
  uint64_t coroutine;
  uint64_t end; /* a reading */
  uint64_t duration_ns;
};

#define HOOKLINE_LANE_RING_PLACES \
  (HOOKLINE_LANE_RING_BYTES / sizeof(struct hookline_lane_slow_call))

/* A chunk begins with one word: the bytes of its whole records, and of that word. */
struct hookline_lane_record {
  uint16_t kind;
  uint16_t bytes;  /* a multiple of 8, with this head and what follows it */
  uint32_t serial; /* from 1 */
  uint32_t parent; /* an offset */
  uint32_t detail;
};

enum hookline_lane_kind {
  /* It has no parent. The hook's schema follows. */
  HOOKLINE_LANE_HOOK = 1,

  /* The parent of a row is its hook. That of an end row, which has the labels that come with a
   * span's end, is the row of the begin. Each label of that part follows: a number as one word, and
   * a text as a word for its length and then its bytes, padded to a word. */
  HOOKLINE_LANE_ROW,
  HOOKLINE_LANE_END_ROW,
  HOOKLINE_LANE_OVERFLOW_ROW,

  /* One method under one chain of callers. Its parent is the method's row, and its detail is the
   * caller's path, or 0. A cut path stands for the calls whose chain was too long or found no room,
   * and has no caller. Either may have HOOKLINE_LANE_RECURSIVE added to its detail. */
  HOOKLINE_LANE_PATH,
  HOOKLINE_LANE_CUT_PATH,

  /* The tallies. hookline_lane_calls belongs to a path, and the others to a row. */
  HOOKLINE_LANE_TOTALS,
  HOOKLINE_LANE_CALLS,
  HOOKLINE_LANE_OCTAVE,
  HOOKLINE_LANE_FIXED,
  HOOKLINE_LANE_LEVELS,

  /* Kinds up to this one are reserved for records that a collector may skip. */
  HOOKLINE_LANE_LAST_KIND = 63
};

/* A text whose length is one more went on. */
#define HOOKLINE_LANE_MAX_TEXT UINT64_C(256)
#define HOOKLINE_LANE_MAX_PATH_DEPTH 256U
#define HOOKLINE_LANE_RECURSIVE 1U /* the method is among its own callers */

/* One word for each of the hook's Amounts follows. */
struct hookline_lane_totals {
  struct hookline_lane_record head;
  uint64_t count;
  uint64_t moved; /* of count, the spans that went on to an end row */
  uint64_t ended;
  uint64_t total_ns;
};

/* A call may begin in one tally of its path and end in another. */
struct hookline_lane_calls {
  struct hookline_lane_record head;
  uint64_t calls;
  uint64_t ended;
  uint64_t timed;      /* by reading the clock at both ends */
  uint64_t weight;     /* the calls that the timed ones stand for, without the slow ones */
  uint64_t total_ns;   /* of those */
  uint64_t slow;       /* calls so long that all of them are noticed; each stands for itself */
  uint64_t slow_ns;    /* of those */
  uint64_t cut_ns;     /* spent in callees that went to a cut path */
  uint64_t outside_ns; /* spent after its caller had ended, which none of the above includes */
  uint64_t dropped;    /* calls that found no frame, and so can never be ended */
};

/* Part of a row's histogram, whose number is the detail. Octave 0 holds 0 to 15 ns, and octave n
 * holds 2^(n+3) to 2^(n+4) ns in equal parts. */
struct hookline_lane_octave {
  struct hookline_lane_record head;
  uint64_t max_ns;
  uint64_t counts[16];
};

/* The same durations once more, in the buckets of the metrics. Methods have none. */
#define HOOKLINE_LANE_DECADE_(ns) UINT64_C(ns), UINT64_C(ns) * 5 / 2, UINT64_C(ns) * 5
#define HOOKLINE_LANE_FIXED_BOUNDS_NS                                                          \
  HOOKLINE_LANE_DECADE_(10000), HOOKLINE_LANE_DECADE_(100000), HOOKLINE_LANE_DECADE_(1000000), \
      HOOKLINE_LANE_DECADE_(10000000), HOOKLINE_LANE_DECADE_(100000000),                       \
      HOOKLINE_LANE_DECADE_(1000000000), UINT64_C(10000000000)
#define HOOKLINE_LANE_FIXED_BOUNDS 19U

struct hookline_lane_fixed {
  struct hookline_lane_record head;
  uint64_t counts[HOOKLINE_LANE_FIXED_BOUNDS + 1];
};

/* The gauges of one part of a hook. Its detail is twice the header's `gauge_round`, plus the
 * hookline_part. A hookline_lane_level follows for each Level of that part. */
struct hookline_lane_levels {
  struct hookline_lane_record head;
  uint64_t order; /* the header's `readings` at the last of them */
};

struct hookline_lane_level {
  int64_t last;
  int64_t min;
  int64_t max;
};

/* Under `hookline run`, this variable lists abstract sockets, separated by commas. A name starts
 * with the number of seccomp filters under which it is safe to call, or with `*`. A process
 * connects and sends one byte, its HOOKLINE_LANE_VERSION. Its lane comes with that, unless it
 * cannot make one. It then waits for one byte with a hookline_lane_lease. A copy that could be
 * unloaded makes no lane, and sends HOOKLINE_LANE_IN_PLUGIN. */
#define HOOKLINE_LANE_SOCKETS_VARIABLE "HOOKLINE_LANE_SOCKETS"
#define HOOKLINE_LANE_IN_PLUGIN 127
#define HOOKLINE_LANE_MAX_COLLECTORS 4U

/* A collector's read-only page. */
struct hookline_lane_lease {
  /* A robust futex that the collector holds, so the kernel clears its thread if it dies. */
  uint32_t holder;
  uint32_t holders_own[15];
  uint32_t time_all;

  /* The hooks that the process is to turn on by itself, for a collector that cannot use probes. */
  uint32_t all_but_hot;
  char
      globs[4024]; /* for provider.name, with * and ?; each has a NUL, and an empty one ends them */
};

#define HOOKLINE_LANE_HOLDER_MASK 0x3fffffffU

#endif
