/* The registry, for C. With <hookline/instrument.h> it is the library's whole ABI;
 * <hookline/registry.h> wraps it for C++.
 *
 *   static void on_gc(const hookline_event* event, void* data) {
 *     const vm_gc_end gc = HOOKLINE_READ(vm_gc_end, event);
 *     *(long*)data += gc.freed_bytes.value;
 *   }
 *
 *   hookline_add_listener(HOOKLINE_FIND(vm_gc_end), on_gc, &total, NULL, NULL);
 *
 * Every function may be called from any thread and from a listener, but not from a signal handler.
 * One that fails changes nothing. No exception leaves any of them.
 * docs/embedding/listeners.md has the rules.
 */
#ifndef HOOKLINE_C_API_H
#define HOOKLINE_C_API_H

#include <hookline/hook.h>
#include <hookline/names.h>
#include <string.h>

#define HOOKLINE_ABI_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hookline_error {
  HOOKLINE_OK = 0,
  HOOKLINE_ERROR_DISABLED = 1,
  HOOKLINE_ERROR_IN_USE = 2,
  HOOKLINE_ERROR_INVALID_AGENT = 3,
  HOOKLINE_ERROR_INVALID_EVENT = 4,
  HOOKLINE_ERROR_ILLEGAL_ARGUMENT = 5,
  HOOKLINE_ERROR_THREAD_NOT_ALIVE = 6,
  HOOKLINE_ERROR_OUT_OF_MEMORY = 7,
  HOOKLINE_ERROR_FOR_GUEST = 8 /* only from <hookline/instrument.h> */
} hookline_error;

HOOKLINE_API const char* hookline_error_text(hookline_error error);

/* Gets what has no caller to return to, and the details of a failed hookline_load_agent. Null
 * restores the default, which writes to standard error. */
typedef void hookline_error_handler(const char* message, void* data);
HOOKLINE_API hookline_error hookline_set_error_handler(hookline_error_handler* handler, void* data);

/* ---- Hooks and their fields ---- */

/* An event, or one half of a span. It is valid until the process ends. */
typedef struct hookline_hook hookline_hook;

/* Valid during the call, and so are the strings in it. */
typedef struct hookline_event {
  hookline_hook* hook;
  uint64_t* words;
} hookline_event;

/* The hook of a declaration, such as shop_order_placed or shop_checkout_end. It is null only when
 * memory has run out. A span stands for its begin. */
#define HOOKLINE_FIND(hook) hookline_find_declared_(HOOKLINE_IDENTITY_(hook))

/* The event's fields, as the declaration's struct. */
#define HOOKLINE_READ(hook, event) HOOKLINE_READ_(hook, (event)->words)

HOOKLINE_API hookline_hook* hookline_find(const hookline_identity* identity);

/* By a path such as "shop::checkout::end". Null if no loaded module has it, or if two disagree. */
HOOKLINE_API hookline_hook* hookline_find_path(const char* path);

HOOKLINE_API const char* hookline_path(const hookline_hook* hook);

/* Null past the last field. */
HOOKLINE_API const hookline_field* hookline_field_at(const hookline_hook* hook, size_t index);

/* The member that `type` calls for is set. A bool, an enum, an amount and a level are integers. */
typedef struct hookline_value {
  int type; /* a hookline_type */
  int64_t integer;
  double real;
  const void* pointer;
  const char* text; /* not always terminated */
  size_t size;
} hookline_value;

HOOKLINE_API hookline_error hookline_get_field(const hookline_event* event, const char* name,
                                               hookline_value* value);

/* Only a field that is flagged `result`. The value's `type` is not read. */
HOOKLINE_API hookline_error hookline_set_field(const hookline_event* event, const char* name,
                                               const hookline_value* value);

/* For an `async` span, a number that its begin and its end share, and no other open span of that
 * hook has. It is 0 for any other event. The registry gives it out as a field with an odd name. */
#define HOOKLINE_SPAN_ID_FIELD_ "(span)"
static inline uint64_t hookline_span_id(const hookline_event* event) {
  hookline_value id;
  if (hookline_get_field(event, HOOKLINE_SPAN_ID_FIELD_, &id) != HOOKLINE_OK) return 0;
  return HOOKLINE_NUMBER_CAST_(uint64_t, id.integer);
}

/* These act on both halves of a span. Reservations are counted. */
HOOKLINE_API hookline_error hookline_reserve(hookline_hook* hook);
HOOKLINE_API hookline_error hookline_unreserve(hookline_hook* hook);
HOOKLINE_API hookline_error hookline_disable(hookline_hook* hook);

enum { HOOKLINE_STATE_ENABLED = 1, HOOKLINE_STATE_RESERVED = 2, HOOKLINE_STATE_HOOKED = 4 };
HOOKLINE_API unsigned hookline_state(const hookline_hook* hook);

/* HOOKLINE_FIRE_ONCE(hook, values...) fires an event for the last time, and disables it. */
#define HOOKLINE_FIRE_ONCE(...) HOOKLINE_FIRE_ONCE_(__VA_ARGS__, HOOKLINE_DISPATCH_ONCE)
#if HOOKLINE_ACTIVE
#define HOOKLINE_FIRE_ONCE_(hook, ...)                            \
  do {                                                            \
    hookline_hook* const hookline_once = HOOKLINE_FIND(hook);     \
    if (hookline_begin_once(hookline_once) != HOOKLINE_OK) break; \
    HOOKLINE_FIRE_(hook, __VA_ARGS__);                            \
    hookline_end_once(hookline_once);                             \
  } while (0)
#else
#define HOOKLINE_FIRE_ONCE_ HOOKLINE_FIRE_
#endif
HOOKLINE_API hookline_error hookline_begin_once(hookline_hook* hook);
HOOKLINE_API hookline_error hookline_end_once(hookline_hook* hook);

/* ---- Agents ---- */

/* Lower IDs hear an event first. An ID is never given out twice. */
typedef uint32_t hookline_agent;
#define HOOKLINE_AGENT_FIRST UINT32_C(0)
#define HOOKLINE_AGENT_DEFAULT UINT32_C(1)
#define HOOKLINE_AGENT_LAST UINT32_MAX

HOOKLINE_API hookline_error hookline_create_agent(const char* name, hookline_agent* agent);

/* Disposes of its bindings. If it is a plugin, it is then told, and unloaded. */
HOOKLINE_API hookline_error hookline_release_agent(hookline_agent agent);

HOOKLINE_API hookline_error hookline_load_agent(const char* path, const char* options,
                                                hookline_agent* agent);

/* What a plugin exports as `hookline_agent_plugin`. */
typedef struct hookline_plugin {
  uint32_t abi_version;
  hookline_error (*load)(hookline_agent agent, const char* options);
  void (*unload)(hookline_agent agent); /* may be null */
} hookline_plugin;

#define HOOKLINE_AGENT_PLUGIN(load, unload)                                  \
  HOOKLINE_EXTERN_ HOOKLINE_API const hookline_plugin hookline_agent_plugin; \
  const hookline_plugin hookline_agent_plugin = {HOOKLINE_ABI_VERSION, load, unload}

/* ---- Listeners ---- */

typedef void hookline_listener(const hookline_event* event, void* data);

/* A number that is never given out twice, and never 0. */
typedef uint64_t hookline_binding;

/* Start from HOOKLINE_LISTEN_OPTIONS, or pass null for the same. Later versions add members at the
 * end. */
typedef struct hookline_listen_options {
  size_t size;
  hookline_agent agent;
  int line; /* with `file`, the place that timing reports */
  const char* file;
  uint64_t flags;
  void (*destroy)(void* data); /* once the listener can no longer run; never if adding fails */
  void (*missing)(const char* class_name, const char* member,
                  void* data); /* for hookline_bind_class */
} hookline_listen_options;

enum { HOOKLINE_LISTEN_DISABLED = 1 }; /* it hears nothing until hookline_enable */

#define HOOKLINE_LISTEN_OPTIONS \
  { sizeof(hookline_listen_options), HOOKLINE_AGENT_DEFAULT, __LINE__, __FILE__, 0, NULL, NULL }

/* The same function and data again keeps its place and options, and raises its count. `binding` may
 * be null. */
HOOKLINE_API hookline_error hookline_add_listener(hookline_hook* hook, hookline_listener* listener,
                                                  void* data,
                                                  const hookline_listen_options* options,
                                                  hookline_binding* binding);

/* Removes it at once. Null data stands for any data. */
HOOKLINE_API hookline_error hookline_remove_listener(hookline_hook* hook,
                                                     hookline_listener* listener, void* data);

/* Lowers its count, and removes it at zero. */
HOOKLINE_API hookline_error hookline_drop_listener(hookline_hook* hook, hookline_listener* listener,
                                                   void* data);

/* Each of these three makes a new listener, whatever is there already. */
HOOKLINE_API hookline_error hookline_bind(hookline_hook* hook, hookline_listener* listener,
                                          void* data, const hookline_listen_options* options,
                                          hookline_binding* binding);

/* A name is a group, or a path that stands for every hook at or below it, loaded now or later. */
HOOKLINE_API hookline_error hookline_bind_names(const char* const* names, size_t count,
                                                hookline_listener* listener, void* data,
                                                const hookline_listen_options* options,
                                                hookline_binding* binding);

/* Hears only the events whose first Symbol is one of these members of the class. A name is a member
 * or a group of members; none means all. It takes effect when the class is reported. */
HOOKLINE_API hookline_error hookline_bind_class(hookline_hook* hook, const char* class_name,
                                                const char* const* names, size_t count,
                                                hookline_listener* listener, void* data,
                                                const hookline_listen_options* options,
                                                hookline_binding* binding);

/* For a binding of hookline_bind_names. */
HOOKLINE_API hookline_error hookline_add_name(hookline_binding binding, const char* name);
HOOKLINE_API hookline_error hookline_remove_name(hookline_binding binding, const char* name);

/* When it returns, the listener is not running and never starts again. */
HOOKLINE_API hookline_error hookline_dispose(hookline_binding binding);

typedef uint64_t hookline_thread;
#define HOOKLINE_ALL_THREADS UINT64_C(0)

HOOKLINE_API hookline_error hookline_current_thread(hookline_thread* thread);

/* A listener hears a thread if it is enabled for that one or for all. The two are independent. */
HOOKLINE_API hookline_error hookline_enable(hookline_binding binding, hookline_thread thread,
                                            bool enabled);

/* ---- Groups, classes and libraries ---- */

/* A member is a group that exists already, or else a path or a member's name. `all` is built in. */
HOOKLINE_API hookline_error hookline_define_group(const char* name, const char* const* members,
                                                  size_t count);

typedef struct hookline_member {
  const char* name;   /* "size" */
  const char* symbol; /* what its events carry, such as "List.size" */
} hookline_member;

/* The runtime calls this when a class loads, and again if the class changes. */
HOOKLINE_API hookline_error hookline_report_class(const char* name, const hookline_member* members,
                                                  size_t count);

/* The runtime calls this after dlopen. It fires library_loaded for each library that is new. One
 * that has hooks announces itself. */
HOOKLINE_API hookline_error hookline_notice_libraries(void);

/* ---- Timing ---- */

#define HOOKLINE_ALL_BINDINGS UINT64_C(0)

/* Times every Nth call of the listener, or none for 0. For all bindings it sets later ones too. */
HOOKLINE_API hookline_error hookline_set_timing(hookline_binding binding, uint32_t every_nth);
HOOKLINE_API hookline_error hookline_set_slow_threshold(uint64_t nanoseconds);

/* Set `size` before the call. */
typedef struct hookline_timing {
  size_t size;
  uint64_t calls; /* while timing was on */
  uint64_t timed_calls;
  uint64_t total_ns;
  uint64_t last_ns;
  uint64_t longest_ns;
  const char* source; /* "file:line"; valid until the process ends */
} hookline_timing;

HOOKLINE_API hookline_error hookline_get_timing(hookline_binding binding, hookline_timing* timing);

/* ---- Phases, interest and the delivery log ---- */

typedef enum hookline_phase {
  HOOKLINE_PHASE_ON_LOAD = 0,
  HOOKLINE_PHASE_PRIMORDIAL = 1,
  HOOKLINE_PHASE_START = 2,
  HOOKLINE_PHASE_LIVE = 3,
  HOOKLINE_PHASE_DEAD = 4
} hookline_phase;

/* The first call may name any phase. After that they only go forward. */
HOOKLINE_API hookline_error hookline_set_phase(hookline_phase phase);
HOOKLINE_API hookline_phase hookline_get_phase(void);

/* The standard events that some enabled listener wants, as a union of hookline_interest_bit. */
HOOKLINE_API uint64_t hookline_interest(void);

/* 0 for a hook that is not in <hookline/vm.h>. */
HOOKLINE_API uint64_t hookline_interest_bit(const hookline_hook* hook);

/* Whether any is an event that compiled code would have to fire. */
HOOKLINE_API bool hookline_wants_code_events(void);

typedef enum hookline_outcome {
  HOOKLINE_DELIVERED = 1,
  HOOKLINE_NO_INTEREST = 2,
  HOOKLINE_WRONG_PHASE = 3
} hookline_outcome;

#define HOOKLINE_LOG_CAPACITY 4096

/* While it is on, every gate is open, and the latest HOOKLINE_LOG_CAPACITY events are kept. */
HOOKLINE_API hookline_error hookline_set_delivery_log(bool on);

/* Takes the entries out, oldest first. Returns how many older ones were overwritten. */
typedef void hookline_log_reader(const hookline_hook* hook, hookline_outcome outcome, void* data);
HOOKLINE_API uint64_t hookline_read_delivery_log(hookline_log_reader* reader, void* data);

/* ---- The registry as a whole ---- */

/* Releases every agent and disposes of every binding. Firing stays safe, and adding is refused. */
HOOKLINE_API hookline_error hookline_shutdown(void);

/* For tests. Restoring removes the agents, bindings and groups made since, and puts back disabled
 * hooks, reservations, classes, the phase, timing, the log and the error handler. Saves nest. */
HOOKLINE_API hookline_error hookline_save_registry(void);
HOOKLINE_API hookline_error hookline_restore_registry(void);

/* For <hookline/testing.h>: whether a listener on this name would hear any hook seen so far. */
HOOKLINE_API bool hookline_name_has_hooks_(const char* name);

static inline hookline_hook* hookline_find_declared_(hookline_identity identity) {
  return hookline_find(&identity);
}

#ifdef __cplusplus
}
#endif

#endif
