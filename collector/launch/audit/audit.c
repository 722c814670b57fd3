/* The LD_AUDIT library that makes `hookline run` exact from the first event.
 *
 * The loader calls it once new code is mapped and before that code runs. It then tells the
 * collector and waits until the probes are attached (waiting.h). It stands in for fork, so that a
 * child waits likewise, and for exec, so that it is passed only to a program that can load it
 * (spawning.h). Inside a runtime, it turns on what `run` was asked for (runtimes.h).
 *
 * It must not harm the process, so it uses no libc of its own; it leaves no descriptor, thread or
 * errno behind; and it goes on alone once the collector is gone, stopped or too slow. */
#include <link.h>

#include "launch/audit/early_calloc.h"
#include "launch/audit/objects.h"
#include "launch/audit/passing.h"
#include "launch/audit/pinned_tls.h"
#include "launch/audit/restart.h"
#include "launch/audit/runtimes.h"
#include "launch/audit/spawning.h"
#include "launch/audit/static_tls.h"
#include "launch/audit/system.h"
#include "launch/audit/waiting.h"

#define EXPORT __attribute__((visibility("default")))

/* From glibc 2.35 the loader asks about each import in the PLT once, at no cost to its calls. It
 * also relocates the program before it tells of it. */
enum { FIRST_VERSION_WITH_CHEAP_BINDING = 2 };

static bool has_cheap_binding;
static bool started;
static bool has_new_code;
static bool has_new_go_code;
static const struct link_map* libc;
static const struct link_map* first_unredirected; /* the loader adds each file at the list's end */

__attribute__((constructor)) static void on_load(int count, char** words, char** environment) {
  (void)count;
  start_words = words;
  start_environment = environment;
  find_collectors(environment);
  find_gifts(environment);
  take_back_tls_allowance();
}

static bool has_own_tls(void) {
  const Elf64_Phdr* segments = (const Elf64_Phdr*)auxiliary_value(AT_PHDR);
  for (size_t index = 0; index < auxiliary_value(AT_PHNUM); ++index) {
    if (segments[index].p_type == PT_TLS) return true;
  }
  return false;
}

static void leave(void) {
  wait_for_collectors(HL_EXECUTED); /* the probes outlast the exec */
  execute_without_library();
}

/* Beside an audit library, glibc's loader aborts if the program is the only file with TLS. That
 * happens in a program without libc, such as a position-independent one in Go. */
static bool is_unfit(const struct link_map* program) {
  return has_own_tls() && !needs_library(program, LIBC);
}

/* Go executes programs without libc even when it has one, so no stand-in could check them. It takes
 * its environment from the process's start. */
static void keep_library_from_go(void) {
  char* list = (char*)value_of(start_environment, HL_AUDITORS);
  const char* path = (const char*)auxiliary_value(AT_EXECFN);
  if (list != NULL &&
      hl_must_withhold_from_launcher(path != NULL ? path : "", start_words, start_environment))
    hl_remove_library(list);
}

static void make_room_for_tls(const struct link_map* library) {
  const enum tls_need need = add_tls_of(library, has_cheap_binding);
  if (need == NO_AUDIT_LIBRARY) leave();
  if (need != MORE_STATIC_TLS) return;
  wait_for_collectors(HL_RESTARTING);
  restart_with_more_static_tls();
}

/* Only when the loader has relocated every file that it has mapped. */
static void redirect_new_files(void) {
  for (; first_unredirected != NULL; first_unredirected = first_unredirected->l_next) {
    if (first_unredirected == libc) find_environment(libc);
    if (!is_confined) redirect_imports(first_unredirected, !has_cheap_binding);
  }
}

EXPORT unsigned la_version(unsigned version) {
  has_cheap_binding = version >= FIRST_VERSION_WITH_CHEAP_BINDING;
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORT unsigned la_objopen(struct link_map* map, Lmid_t lmid, uintptr_t* cookie) {
  (void)cookie;
  has_new_code = true;
  if (lmid != LM_ID_BASE) return 0;
  if (map->l_prev == NULL && is_unfit(map)) leave();
  if (!started) make_room_for_tls(map);
  if (first_unredirected == NULL) first_unredirected = map;
  if (libc == NULL && equals(last_name_in(map->l_name), LIBC)) libc = map;
  if (find_symbol(map, "crosscall2") != NULL) has_new_go_code = true;
  const bool is_runtime = note_runtime(map);
  const bool is_bound_to = find_real_functions(map) || is_runtime;
  return (has_cheap_binding ? LA_FLG_BINDFROM : 0) | (is_bound_to ? LA_FLG_BINDTO : 0);
}

EXPORT unsigned la_objclose(uintptr_t* cookie) {
  const struct link_map* map = (const struct link_map*)*cookie;
  if (map == first_unredirected) first_unredirected = map->l_next;
  forget_runtime(map);
  return 0;
}

EXPORT void la_activity(uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  if (flag != LA_ACT_CONSISTENT || !has_new_code) return;
  if (has_new_go_code) keep_library_from_go();
  has_new_code = has_new_go_code = false;
  if (!started) {
    restore_pinned_libraries();
    end_early_calloc();
    if (has_cheap_binding) redirect_new_files();
  }
  wait_for_collectors(started ? HL_LOADED : HL_EXECUTED);
  started = true;
}

EXPORT void la_preinit(uintptr_t* cookie) {
  (void)cookie;
  if (!has_cheap_binding) redirect_new_files();
}

EXPORT uintptr_t la_symbind64(Elf64_Sym* sym, unsigned ndx, uintptr_t* refcook, uintptr_t* defcook,
                              unsigned* flags, const char* symname) {
  (void)ndx, (void)defcook;
  if ((*flags & LA_SYMB_DLSYM) != 0 && !started && equals(symname, "calloc"))
    return (uintptr_t)wrap_loaders_calloc((void*)sym->st_value);
  /* A program that looks a symbol up is about to call into the library that it has just loaded. */
  if ((*flags & LA_SYMB_DLSYM) != 0 && started) {
    redirect_new_files();
    if (should_ask_again()) wait_for_collectors(HL_LOADED);
  }
  return (uintptr_t)choose_function((const struct link_map*)*refcook, (void*)sym->st_value);
}
