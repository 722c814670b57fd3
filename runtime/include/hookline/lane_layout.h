/* The binary layout of the fast lane: what the runtime library and the collector share. C++17.
 *
 * A lane is a sealed memfd, cut into chunks. The file has its full size from the start, but it is
 * sparse, and the process maps only as much of it as it needs. The first chunk holds the Header.
 * Every other belongs to one thread, which appends records to it. A record refers to another by its
 * offset in the file, and only ever to a lower offset. That may be in another thread's chunk,
 * because a collector copies the file from its end to its start.
 *
 * A collector reads one version of this layout, and a program with any other traps instead. So the
 * layout can grow within a version, in three ways:
 *
 * - A record of a new Kind, for figures that an older collector can do without. That collector
 *   skips it.
 * - A word that is reserved here. It is 0 until somebody gives it a meaning.
 * - A bit of Header::features, for a change that an older collector would misread, such as chunks
 *   that are used again. That collector refuses the lane.
 */
#ifndef HOOKLINE_LANE_LAYOUT_H
#define HOOKLINE_LANE_LAYOUT_H

#include <cstddef>
#include <cstdint>

/* Section `.note.hookline.lane` has one note of this type for each copy of the runtime library. Its
 * body is a Control for each ControlKind. */
#define HOOKLINE_LANE_VERSION 2

namespace hookline::lane {

inline constexpr const char* file_name = "hookline-lane";
inline constexpr uint32_t magic = 0x656e616c;
inline constexpr size_t max_file_bytes = size_t{64} << 20U;
inline constexpr size_t chunk_bytes = 4096;

/* A site and its semaphore, as addresses. A collector raises a semaphore by probing the site. */
struct Control {
  uint64_t site;
  uint64_t semaphore;
};

enum ControlKind {
  wants_lane, /* runs now and then while events trap for want of a lane */
  made_lane,  /* runs when the lane needs a collector's attention */
  offer,      /* never runs; raised to 2 for a moment, it tells the asking thread that it is safe */
  time_all,   /* never runs; raised, it has every call timed */
  control_count
};

/* How to read the time, which the collector has found out. */
struct ClockSetting {
  uint64_t ns_per_tick; /* of the cycle counter, times 2^32; 0 means clock_gettime */
  uint64_t reading_ns;  /* what one reading adds to a duration */
};

inline uint64_t read_cycle_counter() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t ticks = 0;
  __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return 0;
#endif
}

enum State : uint64_t {
  unread, /* no collector has the file yet, so a crash would lose its counts */
  counting
};

/* The process's threads when its lane was opened. One that was already running may have given up
 * its clock, which only the thread itself can find out, by a system call. */
enum Threads : uint64_t {
  one_thread,
  several_threads,
  some_confined /* by seccomp, so that call could be fatal */
};

/* A thread asks whether it may make system calls, and spins until a collector has looked at its
 * seccomp filters. The answer repeats the question, with `answer_is_yes` if it may. */
struct Question {
  uint64_t asked; /* a serial number times 2^32, the topic, and the thread's ID as it knows it */
  uint64_t answer;
};

enum Topic : uint64_t { may_grow = 0, may_child_open = uint64_t{1} << 31U };
inline constexpr uint64_t asker_mask = 0x7fffffff;
inline constexpr uint64_t answer_is_yes = uint64_t{1} << 63U;
inline constexpr size_t max_questions = 32;

/* `magic`, `version` and `state` have the same places in every version. */
struct Header {
  uint32_t magic;
  uint32_t version;
  char runtime[24]; /* whose rows these are; empty for a program's own hooks */
  uint64_t chunks;  /* in use, this one included */
  uint64_t features;
  uint64_t reserved_for_process[4];

  /* A collector writes these once, and `state` last. */
  State state;
  ClockSetting clock;
  Threads threads;
  uint64_t reserved_for_collector[2];

  /* Reserved for a coarse clock that a collector advances and every call reads. Nothing else may
   * share its cache line. */
  uint64_t tick;
  uint64_t beside_tick[7];

  /* What the process could not record. */
  uint64_t uncounted;
  uint64_t ends_without_begin;
  uint64_t left_to_twin; /* events of a leased hook that only a collector with probes has had */
  uint64_t unbucketed;   /* durations that are in a total, but in no histogram */
  uint64_t clock_denied; /* times that a thread wanted to read the clock, and could not */
  uint64_t forks_unanswered;
  uint64_t reserved_for_losses[9];

  uint64_t answer_rounds; /* a collector adds one whenever it has answered something */
  Question questions[max_questions];
};

struct ChunkHead {
  uint32_t bytes;      /* of whole records, with this head */
  uint32_t generation; /* reserved for telling a chunk that is used again from its former self */
};

enum class Kind : uint16_t { hook = 1, row, end_row, overflow_row, path, cut_path, octave, fixed };

/* Kinds up to this one are reserved for records that a collector may skip. */
inline constexpr uint16_t last_kind = 63;

struct RecordHead {
  Kind kind;
  uint16_t bytes;  /* a multiple of 8, with this head and what follows the record */
  uint32_t parent; /* 0 for a hook */
};

/* The hook's schema follows. */
struct HookRecord {
  RecordHead head;
};

/* Its parent is its hook. That of an end_row, which has the labels that come with a span's end, is
 * the row of the begin. One word for each Amount follows, and then each label of that part: a
 * number as one word, and a text as a word for its length and then its bytes, padded to a word. */
struct RowRecord {
  RecordHead head;
  uint64_t count; /* a method's calls are in its paths instead */
  uint64_t moved; /* of count, the spans that went on to an end_row */
  uint64_t ended;
  uint64_t total_ns;
  uint64_t max_ns;
};

/* A length of one more says that the text went on. */
inline constexpr size_t max_text = 256;

/* One method under one chain of callers; its parent is the method's row. A cut_path stands for all
 * calls of a method whose chain was too long or found no room. */
struct PathRecord {
  RecordHead head;
  uint32_t caller;    /* a path, or 0 */
  uint32_t recursive; /* whether the method is among its own callers */
  uint64_t calls;
  uint64_t ended;
  uint64_t timed;
  uint64_t weight;   /* the calls that the timed ones stand for */
  uint64_t total_ns; /* of those */
  uint64_t cut_ns;   /* spent in callees that went to a cut_path */
};

inline constexpr uint32_t max_path_depth = 256;

/* Part of the histogram of its parent, a row. Octave 0 holds 0 to 15 ns, and octave n holds
 * 2^(n+3) to 2^(n+4) ns in equal parts. */
struct OctaveRecord {
  RecordHead head;
  uint64_t octave;
  uint64_t counts[16];
};

inline constexpr uint64_t fixed_bounds_ns[] = {
    10'000,        25'000,        50'000,        100'000,       250'000,
    500'000,       1'000'000,     2'500'000,     5'000'000,     10'000'000,
    25'000'000,    50'000'000,    100'000'000,   250'000'000,   500'000'000,
    1'000'000'000, 2'500'000'000, 5'000'000'000, 10'000'000'000};

/* The same durations once more, in the buckets of the metrics. Methods have none. */
struct FixedRecord {
  RecordHead head;
  uint64_t counts[20];
};

/* Under `hookline run`, this variable lists abstract sockets, separated by commas. A name starts
 * with the number of seccomp filters under which it is safe to call, or with `*`. A process
 * connects and sends one byte, its HOOKLINE_LANE_VERSION. Its lane comes with that, unless it
 * cannot make one. It then waits for one byte with a Lease. */
inline constexpr const char* sockets_variable = "HOOKLINE_LANE_SOCKETS";
inline constexpr size_t max_collectors = 4;

/* A collector's read-only page. */
struct Lease {
  /* A robust futex that the collector holds, so the kernel clears its thread if it dies. */
  uint32_t holder;
  uint32_t holders_own[15];
  uint32_t time_all;

  /* The hooks that the process is to turn on by itself, for a collector that cannot use probes. */
  uint32_t all_but_hot;
  char globs[4024]; /* for provider.name, each with a NUL; an empty one ends them */
};

inline constexpr uint32_t holder_mask = 0x3fffffff;

static_assert(sizeof(Header) == 832 && offsetof(Header, state) == 80);
static_assert(offsetof(Header, tick) == 128 && offsetof(Header, uncounted) == 192);
static_assert(sizeof(RecordHead) == 8 && sizeof(RowRecord) == 48 && sizeof(PathRecord) == 64);
static_assert(sizeof(OctaveRecord) == 144 && sizeof(FixedRecord) == 168 && sizeof(Lease) == 4096);
static_assert(sizeof(FixedRecord::counts) == sizeof fixed_bounds_ns + sizeof(uint64_t));

}  // namespace hookline::lane

#endif
