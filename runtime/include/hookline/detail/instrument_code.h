/* The runtime's half of <hookline/instrument.h>: reporting code, and executing it. */
#ifndef HOOKLINE_DETAIL_INSTRUMENT_CODE_H
#define HOOKLINE_DETAIL_INSTRUMENT_CODE_H

#include <hookline/c_api.h>

#ifdef __cplusplus
namespace hookline::code {
#endif

/* The runtime's own module has these hooks, if it reports code. */
HOOKLINE_HOOK(code, source_load, (const char*, name, no_label), (const char*, mime_type));
HOOKLINE_HOOK(code, source_unload, (const char*, name, no_label));

/* One execution of a section that some binding selects. */
HOOKLINE_SPAN(code, section, hot, (const char*, source), (uint32_t, line, label),
              (uint32_t, column), (const char*, root, no_label));

/* An old size of 0 is a new object, and a new size of 0 frees one. */
HOOKLINE_HOOK(code, allocating, hot, (hookline_symbol, language), (const void*, object),
              (uint64_t, old_size), (uint64_t, new_size));
HOOKLINE_HOOK(code, allocated, hot, (hookline_symbol, language), (const void*, object),
              (uint64_t, old_size), (uint64_t, new_size));

#ifdef __cplusplus
}  // namespace hookline::code

using hookline::code::code_allocated, hookline::code::code_allocating;
using hookline::code::code_section, hookline::code::code_section_begin,
    hookline::code::code_section_end;
using hookline::code::code_source_load, hookline::code::code_source_unload;

extern "C" {
#endif

/* Why this thread's latest call was refused. */
HOOKLINE_API const char* hookline_code_reason(void);

/* ---- Tags ---- */

/* A set, with one bit for each. */
typedef uint64_t hookline_tags;

#define HOOKLINE_TAG_ROOT UINT64_C(1) /* a function's whole body */
#define HOOKLINE_TAG_STATEMENT UINT64_C(2)
#define HOOKLINE_TAG_CALL UINT64_C(4)
#define HOOKLINE_TAG_EXPRESSION UINT64_C(8)

/* The same name gives the same tag. There can be 64, with "root", "statement", "call" and
 * "expression". */
HOOKLINE_API hookline_error hookline_code_declare_tag(const char* name, hookline_tags* tag);
HOOKLINE_API hookline_error hookline_code_find_tag(const char* name, hookline_tags* tag);

/* ---- Sources, roots and sections ---- */

/* All three are valid until the source is unloaded. */
typedef struct hookline_source hookline_source;
typedef struct hookline_root hookline_root;

/* A section is also its own probe. Every clone of a node uses the one section. */
typedef struct hookline_section {
  const void* chain_;
  uint32_t version_;
} hookline_section;

/* Byte offsets into the text. The end is past the last byte. */
typedef struct hookline_range {
  uint32_t start;
  uint32_t end;
} hookline_range;

/* Both count from 1. A line ends at LF, CRLF or CR. A column is a code point of UTF-8, so a tab is
 * one, and a byte order mark at the start is none. */
typedef struct hookline_position {
  uint32_t line;
  uint32_t column;
} hookline_position;

/* Start from HOOKLINE_SOURCE_INFO. The strings are copied. */
typedef struct hookline_source_info {
  size_t size;
  const char* name;
  const char* mime_type;
  const char* text;
  size_t text_size; /* under 4 GiB */
  bool internal;    /* the runtime's own code, and not the user's */

  /* Called, on any thread, after a section's chain has changed. Unloading waits for it. */
  void (*invalidate)(hookline_section* section, void* data);
  void* data;
} hookline_source_info;

#define HOOKLINE_SOURCE_INFO \
  { sizeof(hookline_source_info), "", "", "", 0, false, NULL, NULL }

HOOKLINE_API hookline_error hookline_code_load_source_(const hookline_source_info* info,
                                                       hookline_source** source);
HOOKLINE_API hookline_error hookline_code_unload_source_(hookline_source* source,
                                                         void (*announce)(const char* name));

/* The runtime calls this before it runs a source's code. Only the first call does anything. */
HOOKLINE_API hookline_error hookline_code_source_runs(hookline_source* source);

HOOKLINE_API const hookline_source_info* hookline_code_describe_source(
    const hookline_source* source);

/* A text that ends with a line end has an empty last line. A line's range is without its end. */
HOOKLINE_API uint32_t hookline_code_line_count(const hookline_source* source);
HOOKLINE_API hookline_error hookline_code_line_range(const hookline_source* source, uint32_t line,
                                                     hookline_range* range);

/* The roots of nested functions simply overlap. */
HOOKLINE_API hookline_error hookline_code_add_root(hookline_source* source, const char* name,
                                                   hookline_range range, bool internal,
                                                   hookline_root** root);

typedef struct hookline_section_info {
  hookline_range range;
  hookline_tags tags;
  hookline_section* parent; /* of the same root, or null */
  size_t parent_number;     /* or else an earlier one of this call, counting from 1 */
} hookline_section_info;

/* Siblings come in the order in which they run. A whole root at once is cheapest. */
HOOKLINE_API hookline_error hookline_code_add_sections(hookline_root* root,
                                                       const hookline_section_info* infos,
                                                       size_t count, hookline_section** sections);

HOOKLINE_API hookline_error hookline_code_add_tags(hookline_section* section, hookline_tags tags);

/* Set `size` before the call. */
typedef struct hookline_section_details {
  size_t size;
  hookline_source* source;
  const char* source_name;
  const char* root_name;
  hookline_section* parent;
  hookline_tags tags;
  hookline_range range;
  hookline_position first; /* of its first character */
  hookline_position last;  /* of its last one; of an empty section, its start */
  bool internal;           /* its source is, or its root */
} hookline_section_details;

HOOKLINE_API hookline_error hookline_code_describe_section(const hookline_section* section,
                                                           hookline_section_details* details);

/* The runtime calls this before a node's address is used again, so that factories see a new node.
 */
HOOKLINE_API hookline_error hookline_code_forget_node(hookline_section* section, const void* node);

/* ---- Executing ---- */

typedef enum hookline_result_kind {
  HOOKLINE_RESULT_VOID,
  HOOKLINE_RESULT_BOOL,
  HOOKLINE_RESULT_BYTE,
  HOOKLINE_RESULT_SHORT,
  HOOKLINE_RESULT_INT,
  HOOKLINE_RESULT_LONG,
  HOOKLINE_RESULT_CHAR,
  HOOKLINE_RESULT_FLOAT,
  HOOKLINE_RESULT_DOUBLE,
  HOOKLINE_RESULT_OBJECT,
  HOOKLINE_RESULT_EXCEPTION
} hookline_result_kind;

/* It is passed in two registers. */
typedef struct hookline_result {
  hookline_result_kind kind;
  union {
    int64_t as_long;
    bool as_bool;
    int8_t as_byte;
    int16_t as_short;
    int32_t as_int;
    uint32_t as_char; /* a code point */
    float as_float;
    double as_double;
    const void* as_object;
    const void* as_exception;
  } value;
} hookline_result;

static inline hookline_result hookline_void_result(void) {
  const hookline_result result = {HOOKLINE_RESULT_VOID, {0}};
  return result;
}

#define HOOKLINE_RESULT_MAKER_(name, KIND, type)                       \
  static inline hookline_result hookline_##name##_result(type value) { \
    hookline_result result = {HOOKLINE_RESULT_##KIND, {0}};            \
    result.value.as_##name = value;                                    \
    return result;                                                     \
  }

/* hookline_int_result(value), and so on. */
HOOKLINE_RESULT_MAKER_(byte, BYTE, int8_t)
HOOKLINE_RESULT_MAKER_(short, SHORT, int16_t)
HOOKLINE_RESULT_MAKER_(int, INT, int32_t)
HOOKLINE_RESULT_MAKER_(long, LONG, int64_t)
HOOKLINE_RESULT_MAKER_(char, CHAR, uint32_t)
HOOKLINE_RESULT_MAKER_(float, FLOAT, float)
HOOKLINE_RESULT_MAKER_(double, DOUBLE, double)
HOOKLINE_RESULT_MAKER_(object, OBJECT, const void*)
HOOKLINE_RESULT_MAKER_(exception, EXCEPTION, const void*)
HOOKLINE_RESULT_MAKER_(bool, BOOL, bool)

/* One execution of a section. It lives with the caller, and may be moved, or dropped by longjmp. */
typedef struct hookline_visit {
  uint64_t state_;
  uint64_t enablings_;
  hookline_section* section_;
  void* node_;
  void* frame_;
  const struct hookline_visit* outer_;
  hookline_token token_;
} hookline_visit;

/* Above these, the state says which instruments have had the enter. */
enum { HOOKLINE_VISIT_CLOSED_ = 0, HOOKLINE_VISIT_UNSEEN_ = 1, HOOKLINE_VISIT_IN_SPAN_ = 2 };

HOOKLINE_API hookline_error hookline_code_enter_(hookline_visit* visit, bool* is_selected);
HOOKLINE_API hookline_error hookline_code_leave_(hookline_visit* visit, hookline_result result);

static inline bool hookline_code_is_instrumented(const hookline_section* section) {
  return __atomic_load_n(&section->chain_, __ATOMIC_RELAXED) != NULL;
}

/* It changes whenever the chain does. Code that was compiled against one version is valid while
 * this returns it. */
static inline uint32_t hookline_code_version(const hookline_section* section) {
  return __atomic_load_n(&section->version_, __ATOMIC_ACQUIRE);
}

/* ---- Errors that are meant for the guest ---- */

/* A listener fails by setting `message`. Whoever ends up with it calls `release`, if there is one.
 */
typedef struct hookline_failure {
  const char* message;
  void* payload;
  void (*release)(void* payload);
  bool is_exception_; /* the C++ wrappers made it */
} hookline_failure;

/* A call that returns HOOKLINE_ERROR_FOR_GUEST has done all of its work, and a listener or filter
 * of the language's own has failed in it. The caller must take the first such failure, by this. */
HOOKLINE_API hookline_error hookline_code_take_failure(hookline_failure* failure);

/* ---- The calls that also fire hooks ---- */

static inline hookline_error hookline_code_load_source(const hookline_source_info* info,
                                                       hookline_source** source) {
  const hookline_error error = hookline_code_load_source_(info, source);
  if (error == HOOKLINE_OK || error == HOOKLINE_ERROR_FOR_GUEST)
    HOOKLINE_FIRE(code_source_load, info->name, info->mime_type);
  return error;
}

static inline void hookline_code_announce_unload_(const char* name) {
  HOOKLINE_FIRE(code_source_unload, name);
}

/* Frees its roots and sections, none of which may be executing. It waits for listeners that are
 * being told of them. */
static inline hookline_error hookline_code_unload_source(hookline_source* source) {
  return hookline_code_unload_source_(source, hookline_code_announce_unload_);
}

static inline hookline_token hookline_code_begin_span_(const hookline_section* section) {
  hookline_section_details details;
  details.size = sizeof details;
  hookline_code_describe_section(section, &details);
  return HOOKLINE_BEGIN(code_section, details.source_name, details.first.line, details.first.column,
                        details.root_name);
}

__attribute__((noinline, unused)) static hookline_error hookline_code_enter_slowly_(
    hookline_visit* visit, hookline_section* section, void* node, void* frame,
    const hookline_visit* outer) {
  const hookline_visit opened = {HOOKLINE_VISIT_UNSEEN_, 0, section, node, frame, outer, {0}};
  bool is_selected = false;
  *visit = opened;
  const hookline_error error = hookline_code_enter_(visit, &is_selected);
  if (is_selected && HOOKLINE_ENABLED(code_section)) {
    visit->token_ = hookline_code_begin_span_(section);
    if (visit->state_ == HOOKLINE_VISIT_UNSEEN_) visit->state_ = HOOKLINE_VISIT_IN_SPAN_;
  }
  return error;
}

__attribute__((noinline, unused)) static hookline_error hookline_code_leave_slowly_(
    hookline_visit* visit, hookline_result result) {
  if (visit->state_ != HOOKLINE_VISIT_CLOSED_) HOOKLINE_END(code_section, visit->token_);
  return hookline_code_leave_(visit, result);
}

/* Without an instrument this is one load and one branch. `node` and `frame` are the runtime's own,
 * and reach every listener. `outer` is the visit of the parent section, which its inputs need; it
 * must not move before this one ends. The visit is open afterwards, whatever is returned. */
static HOOKLINE_INLINE_ hookline_error hookline_code_enter(hookline_visit* visit,
                                                           hookline_section* section, void* node,
                                                           void* frame,
                                                           const hookline_visit* outer) {
  if (__builtin_expect(hookline_code_is_instrumented(section), 0))
    return hookline_code_enter_slowly_(visit, section, node, frame, outer);
  visit->state_ = HOOKLINE_VISIT_UNSEEN_;
  return HOOKLINE_OK;
}

/* It reaches the instruments that had the enter. A visit that is zeroed, or has been left already,
 * is reported to the error handler. */
static HOOKLINE_INLINE_ hookline_error hookline_code_leave(hookline_visit* visit,
                                                           hookline_result result) {
  if (__builtin_expect(visit->state_ != HOOKLINE_VISIT_UNSEEN_, 0))
    return hookline_code_leave_slowly_(visit, result);
  visit->state_ = HOOKLINE_VISIT_CLOSED_;
  return HOOKLINE_OK;
}

/* A runtime brackets each allocation with these. `language` must be text that never changes. */
static HOOKLINE_INLINE_ void hookline_code_allocating(const char* language, const void* old_object,
                                                      size_t old_size, size_t new_size) {
  HOOKLINE_FIRE(code_allocating, hookline_symbol_of(language), old_object, old_size, new_size);
}

static HOOKLINE_INLINE_ void hookline_code_allocated(const char* language, const void* object,
                                                     size_t old_size, size_t new_size) {
  HOOKLINE_FIRE(code_allocated, hookline_symbol_of(language), object, old_size, new_size);
}

static HOOKLINE_INLINE_ bool hookline_code_wants_allocations(void) {
  return HOOKLINE_ENABLED(code_allocating) || HOOKLINE_ENABLED(code_allocated);
}

#ifdef __cplusplus
}
#endif

#endif
