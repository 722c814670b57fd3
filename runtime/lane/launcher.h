/* What the lane does under `hookline run`: it opens before the program's own code runs, and again
 * in each forked child, and it turns hooks on for a collector that cannot use probes. */
#ifndef HKL_LAUNCHER_H
#define HKL_LAUNCHER_H

#include <stdlib.h>

#include "handover.h"
#include "thread.h"

static struct hkl_socket hkl_sockets[HOOKLINE_LANE_MAX_COLLECTORS]; /* of the leases */
HKL_PER_THREAD uint32_t hkl_child_consent;                          /* a stamp */

/* Returns -1 when it cannot tell. */
HKL_COLD long hkl_count_seccomp_filters(void) {
  static const char key[] = "\nSeccomp_filters:\t";
  const long file = hkl_open_to_read("/proc/thread-self/status");
  if (file < 0) return -1;
  char text[512] = {0};
  const char* matched = key;
  long filters = 0;
  for (long size;
       (size = hkl_kernel(SYS_read, (uintptr_t)file, HKL_ADDRESS(text), sizeof text)) > 0;) {
    for (const char* at = text; at != text + size; ++at) {
      if (*matched == 0 && *at >= '0' && *at <= '9') {
        filters = filters * 10 + (*at - '0');
      } else {
        matched = *matched != 0 && *at == *matched ? matched + 1 : key + (*at == '\n');
      }
    }
  }
  hkl_close(file);
  return filters;
}

/* The child inherits this thread's seccomp filters, and must make system calls to open its lane. */
HKL_COLD void hkl_before_fork(void) {
  struct hookline_lane_header* header = hkl_open_header();
  hkl_child_consent = 0;
  if (header == NULL || !hkl_any_lease(HKL_UNDER_RUN)) return;
  const uint32_t stamp = hkl_confinement_stamp();
  const enum hkl_answer answer = hkl_ask_collector(HOOKLINE_LANE_MAY_CHILD_OPEN);
  if (answer == HKL_YES) hkl_child_consent = stamp;
  if (answer == HKL_NO_ANSWER) HKL_ADD(header->forks_unanswered, 1);
}

HKL_COLD void hkl_after_fork_in_child(void) {
  const bool may_call = hkl_is_still_valid(hkl_child_consent);
  hkl_free_mutex_in_child();
  if (hkl_memory == NULL || hkl_memory->was_tried) return;
  hkl_top = &hkl_no_frame;
  hkl_self = NULL;
  hkl_memory->has_no_heirs = true;
  hkl_forget_threads_of_parent();
  if (!may_call) return;
  const long file = hkl_open_file(HKL_BY_HOOK);
  for (size_t index = 0; hkl_leases[index] != NULL; ++index) {
    const long lease =
        hkl_is_held(hkl_leases[index]) ? hkl_hand_over(&hkl_sockets[index], file) : -1;
    if (lease >= 0) hkl_close(lease);
  }
}

/* Whether a socket's name says that it is safe under that many filters. */
HKL_COLD bool hkl_may_call(const char* name, long filters) {
  long safe = 0;
  if (*name == '*') return true;
  for (; *name >= '0' && *name <= '9' && safe <= filters; ++name) safe = safe * 10 + (*name - '0');
  return safe == filters;
}

/* For the first constructor. Outside `hookline run` it only looks at the environment. */
HKL_COLD void hkl_call_launchers(bool stays_loaded) {
  const char* names = getauxval(AT_SECURE) == 0 ? getenv(HOOKLINE_LANE_SOCKETS_VARIABLE) : NULL;
  if (names == NULL) return;
  const long filters = hkl_count_seccomp_filters();
  long file = -1;
  for (size_t count = 0; *names != 0 && count < HOOKLINE_LANE_MAX_COLLECTORS;) {
    const char* name = names;
    const size_t length = strcspn(name, ",");
    struct hkl_socket* address = &hkl_sockets[count];
    names += length + (name[length] != 0);
    if (length >= sizeof address->path || !hkl_may_call(name, filters)) continue;
    address->family = HKL_AF_UNIX;
    address->size = sizeof address->family + 1 + length;
    memcpy(&address->path[1], name, length); /* it is abstract */
    if (file < 0) file = stays_loaded ? hkl_open_file(HKL_BY_CONSTRUCTOR) : HKL_NONE_IN_PLUGIN;
    const long lease = hkl_hand_over(address, file);
    if (lease < 0) continue;
    const long page = hkl_kernel6(SYS_mmap, 0, sizeof(struct hookline_lane_lease), HKL_PROT_READ,
                                  HKL_MAP_SHARED, (uintptr_t)lease, 0);
    hkl_close(lease);
    if (page >= 0) hkl_leases[count++] = (const struct hookline_lane_lease*)page;
  }
}

/* fnmatch would add its tables of wide characters to a static program. */
HKL_COLD bool hkl_glob_matches(const char* glob, const char* name) {
  const char* after_star = NULL;
  for (const char* retry = name; *name != 0;) {
    if (*glob == '*') {
      after_star = ++glob;
      retry = name;
    } else if (*glob == '?' || *glob == *name) {
      ++glob, ++name;
    } else if (after_star != NULL) {
      glob = after_star;
      name = ++retry;
    } else {
      return false;
    }
  }
  while (*glob == '*') ++glob;
  return *glob == 0;
}

HKL_COLD bool hkl_lease_wants(const struct hookline_lane_lease* lease, const char* schema) {
  if (lease->all_but_hot != 0 && (schema[0] & HOOKLINE_HOOK_HOT) == 0) return true;
  const char* provider = schema + 2;
  const size_t dot = strlen(provider);
  const size_t size = dot + 1 + strlen(provider + dot + 1) + 1;
  char name[520];
  if (size > sizeof name) return false;
  memcpy(name, provider, size);
  name[dot] = '.';
  for (const char* glob = lease->globs; *glob != 0; glob += strlen(glob) + 1) {
    if (hkl_glob_matches(glob, name)) return true;
  }
  return false;
}

/* An unchanged gate is not written, so that its page stays shared. */
HKL_COLD void hkl_set_leased(struct hookline_gate* gate, bool is_leased) {
  const uint32_t bit = HOOKLINE_GATE_LEASED;
  if (((HKL_PEEK(gate->listeners) & bit) != 0) == is_leased) return;
  if (is_leased) {
    __atomic_fetch_or(&gate->listeners, bit, __ATOMIC_RELEASE);
  } else {
    __atomic_fetch_and(&gate->listeners, ~bit, __ATOMIC_RELEASE);
  }
}

/* Such a collector reads no ELF file, so it learns of every hook from a record. */
HKL_COLD void hkl_turn_hooks_on(const struct hookline_module* hooks) {
  struct hookline_lane_header* header = hkl_open_header();
  if (header == NULL || !hkl_any_lease(HKL_TURNS_HOOKS_ON)) return;
  struct hkl_thread* thread = hkl_begin_update();
  if (thread == NULL && (thread = hkl_claim_thread(header)) == NULL) return;
  for (const struct hookline_record* hook = NULL; (hook = hkl_next_hook(hooks, hook)) != NULL;) {
    hkl_make_hook(thread, hkl_new_key(hook), hook);
    for (const struct hookline_lane_lease** lease = hkl_leases; *lease != NULL; ++lease) {
      if (hkl_is_held(*lease) && hkl_lease_wants(*lease, hkl_schema_of(hook)))
        hkl_set_leased(hkl_gate_of(hook), true);
    }
  }
  hkl_end_update(thread);
}

#endif
