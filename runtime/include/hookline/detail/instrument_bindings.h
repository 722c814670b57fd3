/* The tool's half of <hookline/instrument.h>: filters, and bindings on the code they select. */
#ifndef HOOKLINE_DETAIL_INSTRUMENT_BINDINGS_H
#define HOOKLINE_DETAIL_INSTRUMENT_BINDINGS_H

#include <hookline/detail/instrument_code.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Filters ---- */

/* Valid during the call. A listener gets the members that its kind has. */
typedef struct hookline_code_event {
  hookline_source* source;
  hookline_section* section;
  void* node;
  void* frame;
  void* node_data;        /* what the factory has set for this node */
  hookline_result result; /* of a leave, or of an input */
  hookline_section* input;
  uint32_t input_index;
  hookline_tags tag; /* the new one */
  const code_allocating* allocation;
  hookline_failure failure;
} hookline_code_event;

typedef void hookline_code_listener(hookline_code_event* event, void* data);

typedef enum hookline_clause_kind {
  HOOKLINE_CLAUSE_SOURCE = 1, /* `names`, or else `source` */
  HOOKLINE_CLAUSE_MIME_TYPE,  /* `names` */
  HOOKLINE_CLAUSE_INTERNAL,   /* `internal` */
  HOOKLINE_CLAUSE_SOURCE_IF,  /* `test` */

  /* The rest are not for a binding on sources. */
  HOOKLINE_CLAUSE_ROOT_NAME,  /* `names` */
  HOOKLINE_CLAUSE_TAG_IS,     /* it has any of `tags` */
  HOOKLINE_CLAUSE_TAG_IS_NOT, /* it has none of them */
  HOOKLINE_CLAUSE_LINES,      /* `relation` and `intervals` */
  HOOKLINE_CLAUSE_COLUMNS,
  HOOKLINE_CLAUSE_INDICES, /* of bytes, from 0 */
  HOOKLINE_CLAUSE_SECTION, /* `section` */
  HOOKLINE_CLAUSE_SECTION_IF
} hookline_clause_kind;

typedef enum hookline_relation {
  HOOKLINE_STARTS_IN = 1,
  HOOKLINE_ENDS_IN,
  HOOKLINE_OVERLAPS
} hookline_relation;

/* Both ends are in it. */
typedef struct hookline_interval {
  uint32_t first;
  uint32_t last;
} hookline_interval;

/* It holds if any of its values does. Zero the members that its kind does not use. */
typedef struct hookline_clause {
  hookline_clause_kind kind;
  hookline_relation relation;
  size_t count;             /* of names or intervals */
  const char* const* names; /* each matches itself, and what it matches as a glob */
  const hookline_interval* intervals;
  hookline_tags tags;
  bool internal;
  hookline_source* source;
  hookline_section* section;
  bool (*test)(hookline_code_event* event, void* test_data);
  void* test_data;
} hookline_clause;

/* It holds if all of its clauses do. It is copied. */
typedef struct hookline_filter {
  const hookline_clause* clauses;
  size_t count;
} hookline_filter;

/* ---- Bindings ---- */

typedef enum hookline_code_kind {
  HOOKLINE_ON_SOURCE_LOADED = 1, /* these three call `found` */
  HOOKLINE_ON_SOURCE_EXECUTED,
  HOOKLINE_ON_SECTION_LOADED,
  HOOKLINE_ON_PROBES,    /* `found` for each new probe, and `tagged` for each of its tags */
  HOOKLINE_ON_EXECUTION, /* `enter`, `leave` and `input`; with none, it only selects for tracers */
  HOOKLINE_ON_TAG_TRAP,  /* `enter`, before all others. Only one can be attached */
  HOOKLINE_ON_ALLOCATION /* `enter` before one, and `leave` after it */
} hookline_code_kind;

enum {
  HOOKLINE_CODE_REPLAY = 1,  /* it also gets what is there already */
  HOOKLINE_CODE_LANGUAGE = 2 /* it belongs to the language, so its failures reach the guest */
};

/* Zero it, and set `size` and `kind`. Any listener may be null. */
typedef struct hookline_code_request {
  size_t size;
  hookline_code_kind kind;
  unsigned flags;
  hookline_filter filter;

  /* With a line, only the nearest of the sections that the filter selects, in each source. The
   * column may be 0. */
  hookline_position nearest;

  hookline_code_listener* found;
  hookline_code_listener* tagged;
  hookline_code_listener* enter;
  hookline_code_listener* leave;

  /* Gets the result of each direct child that `inputs` selects, between the enter and the leave. */
  hookline_code_listener* input;
  hookline_filter inputs;

  /* Sets `node_data` when a node is first entered. Left null, that node is not heard. */
  hookline_code_listener* make_node_data;
  void (*destroy_node_data)(void* node_data, void* data);

  const char* language; /* of allocations; null is any */
} hookline_code_request;

/* The binding is not attached yet. It is disposed of as any other, and with its agent. */
HOOKLINE_API hookline_error hookline_code_make_binding(const hookline_code_request* request,
                                                       void* data,
                                                       const hookline_listen_options* options,
                                                       hookline_binding* binding);

/* Fails with HOOKLINE_ERROR_IN_USE for one that is attached, and for a second trap. */
HOOKLINE_API hookline_error hookline_code_attach(hookline_binding binding);

typedef enum hookline_binding_state {
  HOOKLINE_UNATTACHED,
  HOOKLINE_ATTACHED,
  HOOKLINE_DISPOSED
} hookline_binding_state;

HOOKLINE_API hookline_binding_state hookline_code_binding_state(hookline_binding binding);

/* In one pass, and of any kind. Those that are disposed of already are no error. */
HOOKLINE_API hookline_error hookline_code_dispose_all(const hookline_binding* bindings,
                                                      size_t count);

/* Takes a binding's instrument off one probe. It is an error if it is not there. */
HOOKLINE_API hookline_error hookline_code_remove_instrument(hookline_section* section,
                                                            hookline_binding binding);

/* Set `size` before the call. */
typedef struct hookline_code_statistics {
  size_t size;
  uint64_t sources;
  uint64_t sections;
  uint64_t sections_examined; /* by filters, so far */
} hookline_code_statistics;

HOOKLINE_API hookline_error hookline_code_get_statistics(hookline_code_statistics* statistics);

#ifdef __cplusplus
}
#endif

#endif
