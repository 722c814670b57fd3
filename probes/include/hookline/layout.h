/* The binary layout of hooks: what a compiled program shows to tracers, to the collector and to
 * the registry. Programs built against one version stay readable for ever, so a change here needs
 * a new HOOKLINE_LAYOUT_VERSION. docs/embedding/layout.md describes the same bytes in prose. */
#ifndef HOOKLINE_LAYOUT_H
#define HOOKLINE_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define HOOKLINE_STATIC_ASSERT_ static_assert
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#define HOOKLINE_STATIC_ASSERT_ _Static_assert
#elif defined(__GNUC__)
/* In C99 glibc has a macro of this name, which drops the message. The empty word hides it. */
#define HOOKLINE_STATIC_ASSERT_ __extension__ _Static_assert HOOKLINE_NOTHING_
#define HOOKLINE_NOTHING_
#else
#define HOOKLINE_STATIC_ASSERT_(holds, message) extern char hookline_assertion_[(holds) ? 1 : -1]
#endif

#define HOOKLINE_LAYOUT_VERSION 1

/* Both notes have this owner. The type of a schema note is its layout version. */
#define HOOKLINE_NOTE_OWNER "hookline"
#define HOOKLINE_MODULE_NOTE_BASE 0x100

/* The most arguments that USDT gives one probe. */
#define HOOKLINE_MAX_ARGUMENTS 12

/* A schema is these bytes, with no padding:
 *
 *   u8 hookline_hook_flag bits, u8 field count, provider NUL, name NUL,
 *   and for each field: u8 hookline_type, u8 hookline_field_flag bits, name NUL. */
enum hookline_hook_flag {
  HOOKLINE_HOOK_SPAN = 1,
  HOOKLINE_HOOK_HOT = 2,
  HOOKLINE_HOOK_REVERSED = 4,
  HOOKLINE_HOOK_HAS_LANE = 8, /* the headers always set it; a collector refuses a hook without it */
  HOOKLINE_HOOK_ASYNC = 16,   /* a span that may end on another thread; its notes list the token */
  HOOKLINE_HOOK_HAS_SHORTCUT = 32 /* vm::method, whose call sites use hookline_shortcut */
};

enum hookline_field_flag {
  HOOKLINE_FIELD_LABEL = 1,
  HOOKLINE_FIELD_NO_LABEL = 2,
  HOOKLINE_FIELD_RESULT = 4,
  HOOKLINE_FIELD_AT_END = 8
};

/* A field travels as one 64-bit word. Bit 7 of its type says that the word is signed, and bit 6
 * that a second word, the length, follows. */
enum hookline_type {
  HOOKLINE_TYPE_UNSUPPORTED = 0x00,
  HOOKLINE_TYPE_BOOL = 0x01,
  HOOKLINE_TYPE_U8 = 0x02,
  HOOKLINE_TYPE_U16 = 0x03,
  HOOKLINE_TYPE_U32 = 0x04,
  HOOKLINE_TYPE_U64 = 0x05,
  HOOKLINE_TYPE_FLOAT = 0x06,
  HOOKLINE_TYPE_DOUBLE = 0x07,
  HOOKLINE_TYPE_POINTER = 0x08,
  HOOKLINE_TYPE_C_STRING = 0x09,
  HOOKLINE_TYPE_SYMBOL = 0x0a,
  HOOKLINE_TYPE_STRING = 0x4b,
  HOOKLINE_TYPE_I8 = 0x82,
  HOOKLINE_TYPE_I16 = 0x83,
  HOOKLINE_TYPE_I32 = 0x84,
  HOOKLINE_TYPE_I64 = 0x85,
  HOOKLINE_TYPE_AMOUNT = 0x8c,
  HOOKLINE_TYPE_LEVEL = 0x8d
};

#define HOOKLINE_TYPE_IS_SIGNED(type) (((type) >> 7) & 1)
#define HOOKLINE_TYPE_WORDS(type) (1 + (((type) >> 6) & 1))

/* One for each hook and module, in section `.probes`. The two halves of a span share one, so an
 * interest in either opens both. A call site tests all 64 bits at once. The kernel updates a
 * semaphore with a plain write, so each party writes its own bytes and no others. */
struct hookline_gate {
  uint16_t tracers;   /* the USDT semaphore */
  uint16_t lane;      /* the semaphore of the twin sites */
  uint32_t listeners; /* hookline_gate_bit, which the runtime library changes atomically */
};

enum hookline_gate_bit {
  HOOKLINE_GATE_LISTENED = 1,
  HOOKLINE_GATE_LEASED = 0x10000 /* the lane counts it for a collector that cannot use probes */
};

/* A hook has a twin this many bytes after each USDT site. The twin runs only for an event that the
 * lane does not take, so a collector that probes it and reads the lane sees each event exactly
 * once. */
#define HOOKLINE_TWIN_DISTANCE 16

/* The registry's end of one hook. It gets the fields as words, and may rewrite results. */
struct hookline_channel {
  void (*dispatch)(const struct hookline_channel* self, uint64_t* words, int flags);
};

enum hookline_dispatch_flag { HOOKLINE_DISPATCH_REVERSED = 1, HOOKLINE_DISPATCH_ONCE = 2 };

enum hookline_part { HOOKLINE_PART_MAIN = 0, HOOKLINE_PART_END = 1 };

/* A hook's zero-filled state, one for each module. */
struct hookline_slot {
  const struct hookline_channel* channels[2]; /* by hookline_part; null while nobody listens */
  uint64_t traced_spans;                      /* makes tokens unique */
};

/* Section `hookline_hooks` is a row of these, each followed by its schema. An offset counts from
 * its own address, so the table needs no relocation at start-up. The last four bytes are the
 * offset of the module's pointer to its hookline_lane. With HOOKLINE_HOOK_HAS_SHORTCUT, the four
 * before those are the offset of the module's hookline_shortcut. */
struct hookline_record {
  uint32_t size; /* with the schema and its padding; a lone zero word is filler */
  int32_t gate;
  int32_t slot;
  int32_t site;
};

/* The runtime library's end of the fast lane. `key` is a zero-filled word of the hook's. */
struct hookline_lane {
  /* Returns 0 unless it has taken the event. A begin gets the token for its end. */
  uint64_t (*take)(uint64_t* key, const uint64_t* words, const struct hookline_record* record);
  void (*end)(uint64_t token, const uint64_t* words);
};

/* A call site of vm::method calls through this table, of which each module has one. The functions
 * in it at first only jump to `in_full`, which is the way that every other hook takes. The lane
 * puts its own there. Those count a call at once if nobody else wants it, and otherwise jump
 * likewise. `gate` is the hook's whole hookline_gate. */
struct hookline_shortcut {
  uint64_t (*begin)(uint64_t name, uint64_t gate, uint64_t (*in_full)(uint64_t name));
  void (*end)(uint64_t token, void (*in_full)(uint64_t token));
};

/* The low bits of a token say who was offered the begin. Nobody else gets the end. */
enum hookline_token_bit {
  HOOKLINE_TOKEN_TRACED = 1,
  HOOKLINE_TOKEN_LISTENED = 2,
  HOOKLINE_TOKEN_IN_LANE = 4,
  HOOKLINE_TOKEN_AT_TWIN = 8
};

/* The body of a module's one loaded note, by which the registry finds the table. */
struct hookline_module {
  int32_t records_begin;
  int32_t records_end;
  int32_t state;
};

struct hookline_module_state {
  void (*unloading)(const struct hookline_module* module); /* set by the registry */
};

HOOKLINE_STATIC_ASSERT_(sizeof(struct hookline_gate) == 8, "a gate is one word");
HOOKLINE_STATIC_ASSERT_(offsetof(struct hookline_gate, lane) == 2, "gate layout");
HOOKLINE_STATIC_ASSERT_(offsetof(struct hookline_gate, listeners) == 4, "gate layout");
HOOKLINE_STATIC_ASSERT_(sizeof(struct hookline_slot) <= 24, "a site reserves 24 bytes");
HOOKLINE_STATIC_ASSERT_(sizeof(struct hookline_record) == 16, "record layout");
HOOKLINE_STATIC_ASSERT_(sizeof(struct hookline_module) == 12, "module layout");

#endif
