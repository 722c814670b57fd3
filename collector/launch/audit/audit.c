/* The LD_AUDIT library that makes `hookline run` exact from the first event.
 *
 * The loader calls it once new code is mapped and before that code runs. It then tells the
 * collector and waits until the probes are attached. It also stands in for fork, so that a child
 * waits likewise. It must not harm the process, so it uses no libc; it leaves no descriptor,
 * thread or errno behind; and it goes on alone, for good, once the collector is gone or too slow.
 */
#include <link.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "launch/audit/static_tls.h"
#include "launch/audit/system.h"
#include "launch/audit/waiting.h"

#define EXPORT __attribute__((visibility("default")))

enum { FIRST_VERSION_WITH_CHEAP_BINDING = 2 };

static unsigned loader_version;
static bool started;
static bool has_new_code;
static int (*real_fork)(void);
static int (*real_prctl)(int, ...);

__attribute__((constructor)) static void on_load(int count, char** words, char** environment) {
  (void)count;
  find_collectors(environment);
  remember_start(words, environment);
}

static int fork_in_place_of_libc(void) { return fork_and_wait(real_fork); }

static int prctl_in_place_of_libc(int option, long a, long b, long c, long d) {
  if (option == PR_SET_SECCOMP && (int)a == SECCOMP_MODE_STRICT)
    wait_for_collectors(HL_LOSING_CLOCK);
  return real_prctl(option, a, b, c, d);
}

EXPORT unsigned la_version(unsigned version) {
  loader_version = version < LAV_CURRENT ? version : LAV_CURRENT;
  return loader_version;
}

EXPORT unsigned la_objopen(struct link_map* map, Lmid_t lmid, uintptr_t* cookie) {
  (void)cookie;
  has_new_code = true;
  if (!started && lmid == LM_ID_BASE && outgrows_static_tls(map)) {
    wait_for_collectors(HL_RESTARTING);
    restart_with_more_static_tls();
  }
  if (loader_version < FIRST_VERSION_WITH_CHEAP_BINDING || lmid != LM_ID_BASE) return 0;
  const char* file_name = map->l_name;
  for (const char* letter = file_name; *letter != 0; ++letter) {
    if (*letter == '/') file_name = letter + 1;
  }
  return LA_FLG_BINDFROM | (equals(file_name, "libc.so.6") ? LA_FLG_BINDTO : 0);
}

EXPORT void la_activity(uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  if (flag != LA_ACT_CONSISTENT || !has_new_code) return;
  has_new_code = false;
  wait_for_collectors(started ? HL_LOADED : HL_EXECUTED);
  started = true;
}

EXPORT uintptr_t la_symbind64(Elf64_Sym* sym, unsigned ndx, uintptr_t* refcook, uintptr_t* defcook,
                              unsigned* flags, const char* symname) {
  (void)ndx, (void)refcook, (void)defcook;
  /* A program that looks a symbol up is about to call into the library that it has just loaded. */
  if ((*flags & LA_SYMB_DLSYM) != 0) {
    if (should_ask_again()) wait_for_collectors(HL_LOADED);
    return sym->st_value;
  }
  if (equals(symname, "prctl")) {
    real_prctl = (int (*)(int, ...))sym->st_value;
    return (uintptr_t)prctl_in_place_of_libc;
  }
  if (!equals(symname, "fork")) return sym->st_value;
  real_fork = (int (*)(void))sym->st_value;
  return (uintptr_t)fork_in_place_of_libc;
}
