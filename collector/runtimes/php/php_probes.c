/* Makes PHP fire its probes under `hookline run`, without USE_ZEND_DTRACE.
 *
 * With that variable, PHP runs each call through a C function that fires the probes around it. The
 * JIT then turns itself off with a warning, and a recursion that PHP would keep on its heap
 * overflows the C stack. This library takes the two halves of that switch apart:
 *
 * - For compiled files, it installs PHP's own wrapper, which is harmless.
 * - For calls, it uses the observer API of PHP 8, and fires probes of its own that have the names
 *   and arguments of PHP's. The interpreter and the JIT both call an observer.
 *
 * It is no PHP extension, so `php -m` does not show it, and one build serves every PHP 8. It has no
 * undefined symbol, so it does not keep a libphp.so from being unloaded. */
#include "launch/audit/php_probes.h"

#include <stddef.h>
#include <stdint.h>

/* The first members of zend_string, zend_class_entry, zend_function and zend_execute_data. They are
 * the same in every PHP 7 and 8. */
struct php_string {
  uint64_t counts, hash, length;
  char text[];
};

struct php_class {
  char type;
  const struct php_string* name;
};

struct php_function {
  uint8_t type;
  uint32_t flags;
  const struct php_string* name;
  const struct php_class* scope;
};

struct php_frame {
  const void *instruction, *call, *result;
  const struct php_function* function;
};

struct php_handlers {
  void (*begin)(const struct php_frame*);
  void (*end)(const struct php_frame*, void* result);
};

typedef struct php_handlers php_observer(const struct php_frame*);

enum { USER_FUNCTION = 2, FIRST_UNKNOWN_VERSION = 90000 };

static void* (*find_in_php)(const char*);
static int (*register_extensions)(void);
static void (*add_observer)(php_observer*);
static const char* (*current_file)(void);
static uint32_t (*current_line)(void);

#define FUNCTION_IN_PHP(pointer, name) \
  ((pointer) = (__typeof__(pointer))(uintptr_t)find_in_php(name))

/* A USDT site with no semaphore: the library is loaded only for a tracer. */
#define FIRE(probe, function)                                                            \
  __asm__ volatile(                                                                      \
      "1: nop\n"                                                                         \
      ".pushsection .note.stapsdt, \"\", %%note\n"                                       \
      ".balign 4\n"                                                                      \
      ".long 8, 3f - 2f, 3\n"                                                            \
      ".asciz \"stapsdt\"\n"                                                             \
      "2: .quad 1b, 0, 0\n"                                                              \
      ".asciz \"php\", \"" probe                                                         \
      "\", \"8@%0 8@%1 8@%2 8@%3 8@%4\"\n"                                               \
      "3: .balign 4\n"                                                                   \
      ".popsection\n" ::"r"((function)->name != NULL ? (function)->name->text : "main"), \
      "r"(current_file()), "r"((uint64_t)current_line()),                                \
      "r"((function)->scope != NULL ? (function)->scope->name->text : ""),               \
      "r"((function)->scope != NULL ? "::" : ""))

static void on_entry(const struct php_frame* frame) { FIRE("function__entry", frame->function); }

static void on_return(const struct php_frame* frame, void* result) {
  (void)result;
  FIRE("function__return", frame->function);
}

/* PHP's own probes leave out built-in functions and eval too. */
static struct php_handlers choose_handlers(const struct php_frame* frame) {
  return frame->function->type == USER_FUNCTION ? (struct php_handlers){on_entry, on_return}
                                                : (struct php_handlers){NULL, NULL};
}

/* PHP calls this when its engine is ready, and before any extension wraps the compiler. */
static int start_watching(void) {
  *(void**)find_in_php("zend_compile_file") = find_in_php("dtrace_compile_file");
  if (add_observer != NULL) add_observer(choose_handlers);
  return register_extensions();
}

__attribute__((visibility("default"))) hl_php_watcher hookline_watch_php;

bool hookline_watch_php(void* (*find)(const char* name), bool with_calls) {
  find_in_php = find;
  int (**next_step)(void) = find("php_register_internal_extensions_func");
  if (next_step == NULL || *next_step == start_watching || find("zend_compile_file") == NULL)
    return false;
  if (with_calls) {
    unsigned (*version)(void) = NULL; /* from 8.3 */
    if ((FUNCTION_IN_PHP(version, "php_version_id") != NULL &&
         version() >= FIRST_UNKNOWN_VERSION) ||
        FUNCTION_IN_PHP(current_file, "zend_get_executed_filename") == NULL ||
        FUNCTION_IN_PHP(current_line, "zend_get_executed_lineno") == NULL ||
        FUNCTION_IN_PHP(add_observer, "zend_observer_fcall_register") == NULL)
      return false;
  }
  register_extensions = *next_step;
  *next_step = start_watching;
  return true;
}
