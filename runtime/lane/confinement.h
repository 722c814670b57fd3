/* Keeps the lane from killing a process that confines itself.
 *
 * Strict seccomp and PR_SET_TSC make reading the cycle counter fatal for the thread that asks for
 * them. A seccomp filter can make any system call fatal, and clock_gettime may be one. A thread
 * cannot find out about either without a system call, so the lane has to see the request itself,
 * before it returns.
 *
 * Requests go through libc's prctl or syscall; libseccomp uses those too. When a lane opens, and no
 * sooner, both functions are rebound to stand-ins (rebinding.h). A stand-in notes a request and
 * passes it on. From then on the lane counts as before, but does not read the clock that the
 * request has made dangerous.
 *
 * Some requests pass no stand-in: those of a static program, those in inline assembly, and those
 * through an address that was saved before the lane opened. The kernel tells nobody of them before
 * the thread runs on. So a process whose code shows that it may make one gets no clock at all
 * (unseen_requests.h). Code can hide that too, which is why the system calls that grow a lane rely
 * on a collector's look at the thread instead (consent.h). */
#ifndef HKL_CONFINEMENT_H
#define HKL_CONFINEMENT_H

#include "unseen_requests.h"

/* All of these outlive a fork, as confinement and the stand-ins do. */
static uint32_t hkl_counter_bans; /* requests that took the cycle counter, or are under way */
static uint32_t hkl_filters_added;
static uint32_t hkl_requests_begun = 1;
static uint32_t hkl_requests_ended = 1;
static bool hkl_has_tried_to_watch;
static bool hkl_sees_requests;
static bool hkl_counter_was_banned; /* by a request that can no longer fail */
static int hkl_modules_judged;      /* as of that value of hkl_loader_changes */
static uintptr_t hkl_next_prctl;

extern HKL_IN_MODULE uintptr_t hookline_lane_next_syscall;
__attribute__((used)) uintptr_t hookline_lane_next_syscall;

/* The stand-in for syscall. It leaves no frame behind for any other call than prctl and seccomp,
 * because some, such as clone and vfork, depend on the stack as their caller left it. */
HKL_IN_MODULE void hookline_lane_syscall(void);

/* clang-format off */
#ifdef __x86_64__
/* Bytes, so that the code is the same under -masm=intel. */
#define HKL_ASM_DIVERT(number)                                                \
  ".byte 0x81, 0xff\n.long " HOOKLINE_PP_TEXT(number) "\n" /* cmp $n, %edi */ \
  "je hookline_lane_confining_syscall\n"
#define HKL_ASM_SYSCALL_STAND_IN                                              \
  "endbr64\n" HKL_ASM_DIVERT(SYS_prctl) HKL_ASM_DIVERT(SYS_seccomp)           \
  ".byte 0xff, 0x25\n.long hookline_lane_next_syscall - . - 4\n" /* jmp * */
#else
#define HKL_ASM_DIVERT(number) "cmp w0, " HOOKLINE_PP_TEXT(number) "\nb.eq 1f\n"
#define HKL_ASM_SYSCALL_STAND_IN                                              \
  "hint 34\n" /* bti c */                                                     \
  HKL_ASM_DIVERT(SYS_prctl) HKL_ASM_DIVERT(SYS_seccomp)                       \
  "adrp x16, hookline_lane_next_syscall\n"                                    \
  "ldr x16, [x16, :lo12:hookline_lane_next_syscall]\n"                        \
  "br x16\n"                                                                  \
  "1: b hookline_lane_confining_syscall\n"
#endif
__asm__(".pushsection .text\n"
        HKL_ASM_FUNCTION("hookline_lane_syscall",
                         ".cfi_startproc\n" HKL_ASM_SYSCALL_STAND_IN ".cfi_endproc\n")
        ".popsection");
/* clang-format on */

/* One thread can put a filter on all the others. Its stand-in waits for the threads that are on a
 * *visit* to the kernel, so a check that is made during a visit holds until the visit ends. Threads
 * that read the time by clock_gettime visit often, so they do not all share one counter. */
static struct hkl_visitors { uint32_t count; } __attribute__((aligned(64))) hkl_all_visitors[16];

static struct hkl_visitors* hkl_begin_visit(void) {
  struct hkl_visitors* visitors = &hkl_all_visitors[(uintptr_t)pthread_self() * HKL_GOLDEN >> 60];
  HKL_ADD(visitors->count, 1);
  return visitors;
}

HKL_INLINE void hkl_end_visit(struct hkl_visitors* visitors) { HKL_SUBTRACT(visitors->count, 1); }

/* It spins, since this thread may be confined already. A visitor that a signal has suspended might
 * never return, so the wait is limited. */
HKL_COLD void hkl_wait_for_visitors(void) {
  uint32_t rounds_left = 2000000000;
  for (size_t index = 0; index < HKL_COUNT_OF(hkl_all_visitors); ++index) {
    while (HKL_LOAD(hkl_all_visitors[index].count) != 0 && rounds_left != 0) --rounds_left;
  }
}

enum hkl_request { HKL_HARMLESS, HKL_COUNTER_BAN, HKL_FILTER, HKL_FILTER_FOR_ALL };

HKL_COLD enum hkl_request hkl_request_by_prctl(int option, int argument) {
  if (option == HKL_PR_SET_SECCOMP)
    return argument == HKL_SECCOMP_MODE_STRICT ? HKL_COUNTER_BAN : HKL_FILTER;
  return option == HKL_PR_SET_TSC && argument == HKL_PR_TSC_SIGSEGV ? HKL_COUNTER_BAN
                                                                    : HKL_HARMLESS;
}

/* libseccomp tries the kernel out with flags that strict mode forbids, and with null filters. */
HKL_COLD enum hkl_request hkl_request_by_seccomp(unsigned operation, unsigned flags,
                                                 unsigned long filter) {
  if (operation == HKL_SECCOMP_SET_MODE_STRICT && flags == 0) return HKL_COUNTER_BAN;
  if (operation != HKL_SECCOMP_SET_MODE_FILTER || filter == 0) return HKL_HARMLESS;
  return (flags & HKL_SECCOMP_FILTER_FLAG_TSYNC) != 0 ? HKL_FILTER_FOR_ALL : HKL_FILTER;
}

HKL_INLINE uint32_t* hkl_count_of_granted(enum hkl_request request) {
  return request == HKL_COUNTER_BAN ? &hkl_counter_bans : &hkl_filters_added;
}

HKL_COLD void hkl_begin_request(enum hkl_request request) {
  if (request == HKL_HARMLESS) return;
  HKL_ADD(*hkl_count_of_granted(request), 1);
  HKL_ADD(hkl_requests_begun, 1);
  if (request == HKL_FILTER_FOR_ALL) hkl_wait_for_visitors();
}

HKL_COLD long hkl_end_request(enum hkl_request request, long result) {
  if (request == HKL_HARMLESS) return result;
  if (result == -1) HKL_SUBTRACT(*hkl_count_of_granted(request), 1);
  if (result != -1 && request == HKL_COUNTER_BAN) HKL_PUBLISH(hkl_counter_was_banned, true);
  HKL_ADD(hkl_requests_ended, 1);
  return result;
}

HKL_COLD int hkl_prctl_stand_in(int option, unsigned long a, unsigned long b, unsigned long c,
                                unsigned long d) {
  const enum hkl_request request = hkl_request_by_prctl(option, (int)a);
  hkl_begin_request(request);
  return (int)hkl_end_request(request, ((int (*)(int, ...))hkl_next_prctl)(option, a, b, c, d));
}

HKL_IN_MODULE long hookline_lane_confining_syscall(long number, unsigned long a, unsigned long b,
                                                   unsigned long c, unsigned long d,
                                                   unsigned long e);
__attribute__((used, cold)) long hookline_lane_confining_syscall(long number, unsigned long a,
                                                                 unsigned long b, unsigned long c,
                                                                 unsigned long d, unsigned long e) {
  const enum hkl_request request = (int)number == SYS_prctl
                                       ? hkl_request_by_prctl((int)a, (int)b)
                                       : hkl_request_by_seccomp((unsigned)a, (unsigned)b, c);
  hkl_begin_request(request);
  return hkl_end_request(request,
                         ((long (*)(long, ...))hookline_lane_next_syscall)(number, a, b, c, d, e));
}

/* Whether any thread has asked for any kind of confinement. Ask it during a visit. */
HKL_INLINE bool hkl_may_be_confined(void) {
  return HKL_LOAD(hkl_counter_bans) != 0 || HKL_LOAD(hkl_filters_added) != 0;
}

HKL_COLD void hkl_ban_counter_for_good(void) {
  HKL_ADD(hkl_counter_bans, 1);
  HKL_PUBLISH(hkl_counter_was_banned, true);
}

HKL_COLD bool hkl_is_counter_banned_here(void) {
  int mode = HKL_PR_TSC_ENABLE; /* a kernel that cannot ban it does not know the question either */
  hkl_kernel(hkl_prctl_number, HKL_PR_GET_TSC, HKL_ADDRESS(&mode), 0);
  return mode != HKL_PR_TSC_ENABLE;
}

/* Returns whether every request will pass through them. They come before the search, which takes
 * longer, so that a filter for all threads waits for its end. */
HKL_COLD bool hkl_install_stand_ins(enum hkl_caller caller) {
  if (hkl_static_program.segments != NULL) return !hkl_may_static_program_request();
  if (caller == HKL_BY_HOOK && HKL_LOAD(hkl_loaders_mutex) == NULL) return false;
  HKL_PUBLISH(hkl_modules_judged, hkl_loader_changes());
  return hkl_rebind(hkl_prctl_name, (uintptr_t)hkl_prctl_stand_in, &hkl_next_prctl, caller) &&
         hkl_rebind(hkl_syscall_name, (uintptr_t)hookline_lane_syscall, &hookline_lane_next_syscall,
                    caller) &&
         !hkl_may_any_module_request(caller);
}

/* For the thread that opens a lane, which may make system calls. */
HKL_COLD void hkl_watch_confinement(enum hkl_caller caller) {
  if (!HKL_EXCHANGE(hkl_has_tried_to_watch, true))
    HKL_PUBLISH(hkl_sees_requests, hkl_install_stand_ins(caller));
  if (hkl_is_counter_banned_here()) hkl_ban_counter_for_good();
}

/* For a process that is about to open its lane. If it is a forked child, then what its parent's
 * other threads were doing will never end here. */
HKL_COLD void hkl_forget_threads_of_parent(void) {
  if (!HKL_LOAD(hkl_has_tried_to_watch)) return;
  for (size_t index = 0; index < HKL_COUNT_OF(hkl_all_visitors); ++index)
    HKL_POKE(hkl_all_visitors[index].count, 0);
  HKL_PUBLISH(hkl_requests_ended, HKL_LOAD(hkl_requests_begun));
}

HKL_VISITOR(hkl_judge_new_module) {
  if (hkl_hooks_of(module) != data || !HKL_LOAD(hkl_sees_requests) ||
      !hkl_requests_without_libc(module))
    return 0;
  HKL_PUBLISH(hkl_sees_requests, false);
  hkl_ban_counter_for_good(); /* for the threads that have a clock already */
  return 1;
}

/* For the constructor of a module with hooks, which may have come after the lane. The walk waits
 * for a hook that is opening the lane just now. */
HKL_COLD void hkl_watch_new_module(const struct hookline_module* hooks) {
  if (HKL_LOAD(hkl_has_tried_to_watch) && hkl_loader_changes() != HKL_LOAD(hkl_modules_judged))
    hkl_for_each_module(hkl_judge_new_module, (void*)HKL_ADDRESS(hooks));
}

/* For each thread, when it first counts. Whether it may use the clock until a stand-in objects. */
HKL_COLD bool hkl_may_use_clock(uint64_t threads_at_opening) {
  if (!HKL_LOAD(hkl_sees_requests)) return false;
  if (threads_at_opening == HOOKLINE_LANE_ONE_THREAD || HKL_LOAD(hkl_counter_was_banned))
    return true;
  struct hkl_visitors* visit = hkl_begin_visit();
  const bool may = threads_at_opening == HOOKLINE_LANE_SEVERAL_THREADS && !hkl_may_be_confined() &&
                   !hkl_is_counter_banned_here();
  hkl_end_visit(visit);
  return may;
}

/* A thread that has learnt that system calls are safe for it may rely on that for as long as the
 * stamp that it took beforehand is valid, which is until the next request for confinement. The
 * stamp 0 is never valid. */
HKL_COLD uint32_t hkl_confinement_stamp(void) {
  const uint32_t ended = HKL_LOAD(hkl_requests_ended);
  return HKL_LOAD(hkl_requests_begun) == ended ? ended : 0;
}

HKL_INLINE bool hkl_is_still_valid(uint32_t stamp) {
  return stamp != 0 && HKL_LOAD(hkl_requests_begun) == stamp;
}

/* These two are described in for_bridges.h. */
HKL_IN_MODULE void* hookline_lane_redirect(void* function);
void* hookline_lane_redirect(void* function) {
  if (function == NULL) return function;
  if (HKL_ADDRESS(function) == hkl_next_prctl) return (void*)(uintptr_t)hkl_prctl_stand_in;
  if (HKL_ADDRESS(function) == hookline_lane_next_syscall)
    return (void*)(uintptr_t)hookline_lane_syscall;
  return function;
}

HKL_IN_MODULE bool hookline_lane_saw_filter(void);
bool hookline_lane_saw_filter(void) { return HKL_LOAD(hkl_filters_added) != 0; }

#endif
