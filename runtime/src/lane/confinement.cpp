#include "confinement.h"

#include <hookline/detail/preprocessor.h>
#include <link.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <array>

#include "../modules.h"
#include "for_bridges.h"
#include "loader.h"
#include "system_call.h"
#include "unseen_requests.h"

#pragma GCC visibility push(hidden)
extern "C" {
__attribute__((used)) constinit uintptr_t hookline_lane_next_syscall = 0;
void hookline_lane_syscall() noexcept;
}
#pragma GCC visibility pop

// The stand-in for syscall. It leaves no frame behind for any other call than prctl and seccomp,
// because some, such as clone and vfork, depend on the stack as their caller left it.
// clang-format off
asm(".pushsection .text\n"
    ".balign 16\n"
    ".globl hookline_lane_syscall\n"
    ".hidden hookline_lane_syscall\n"
    ".type hookline_lane_syscall,%function\n"
    "hookline_lane_syscall:\n"
    ".cfi_startproc\n"
#ifdef __x86_64__
    "endbr64\n"
    "cmp $" HOOKLINE_PP_TEXT(__NR_prctl) ", %edi\n"
    "je hookline_lane_confining_syscall\n"
    "cmp $" HOOKLINE_PP_TEXT(__NR_seccomp) ", %edi\n"
    "je hookline_lane_confining_syscall\n"
    "jmp *hookline_lane_next_syscall(%rip)\n"
#elif defined(__aarch64__)
    "hint 34\n"  // bti c
    "cmp w0, " HOOKLINE_PP_TEXT(__NR_prctl) "\n"
    "b.eq 1f\n"
    "cmp w0, " HOOKLINE_PP_TEXT(__NR_seccomp) "\n"
    "b.eq 1f\n"
    "adrp x16, hookline_lane_next_syscall\n"
    "ldr x16, [x16, :lo12:hookline_lane_next_syscall]\n"
    "br x16\n"
    "1: b hookline_lane_confining_syscall\n"
#endif
    ".cfi_endproc\n"
    ".size hookline_lane_syscall, . - hookline_lane_syscall\n"
    ".popsection");
// clang-format on

namespace hookline::lane {

constinit std::atomic<uint32_t> counter_bans{0};

namespace {

enum class Request { harmless, counter_ban, filter, filter_for_all };

// Threads that read the time by clock_gettime visit often, so they do not all share one counter.
struct alignas(64) Visitors {
  std::atomic<uint32_t> count;
};

// All of these outlive a fork, as confinement and the stand-ins do.
constinit std::array<Visitors, 16> all_visitors{};
constinit std::atomic<uint32_t> filters_added{0};
constinit std::atomic<Stamp> requests_begun{1};
constinit std::atomic<Stamp> requests_ended{1};
constinit uintptr_t next_prctl = 0;
constinit std::atomic<bool> has_tried_to_watch{false};
constinit std::atomic<unsigned long long> modules_judged{0};  // as of so many loader_changes
constinit std::atomic<bool> sees_requests{false};
constinit std::atomic<bool> counter_was_banned{false};  // by a request that can no longer fail

void ban_counter_for_good() {
  ++counter_bans;
  counter_was_banned = true;
}

Request request_by_prctl(int option, unsigned long argument) {
  if (option == PR_SET_SECCOMP)
    return static_cast<int>(argument) == SECCOMP_MODE_STRICT ? Request::counter_ban
                                                             : Request::filter;
  return option == PR_SET_TSC && static_cast<int>(argument) == PR_TSC_SIGSEGV ? Request::counter_ban
                                                                              : Request::harmless;
}

// libseccomp tries the kernel out with flags that strict mode forbids, and with null filters.
Request request_by_seccomp(unsigned operation, unsigned flags, unsigned long filter) {
  if (operation == SECCOMP_SET_MODE_STRICT && flags == 0) return Request::counter_ban;
  if (operation != SECCOMP_SET_MODE_FILTER || filter == 0) return Request::harmless;
  return (flags & SECCOMP_FILTER_FLAG_TSYNC) != 0 ? Request::filter_for_all : Request::filter;
}

// It spins, since this thread may be confined already. A visitor that a signal has suspended might
// never return, so the wait is limited.
void wait_for_visitors() {
  uint32_t rounds_left = 2'000'000'000;
  for (const Visitors& visitors : all_visitors) {
    while (visitors.count != 0 && rounds_left != 0) --rounds_left;
  }
}

template <typename Call>
long pass_on(Request request, Call call) {
  if (request == Request::harmless) return call();
  std::atomic<uint32_t>& granted = request == Request::counter_ban ? counter_bans : filters_added;
  ++granted;
  ++requests_begun;
  if (request == Request::filter_for_all) wait_for_visitors();
  const long result = call();
  if (result == -1) --granted;
  if (result != -1 && request == Request::counter_ban) counter_was_banned = true;
  ++requests_ended;
  return result;
}

int prctl_stand_in(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d) {
  return static_cast<int>(pass_on(request_by_prctl(option, a), [=] {
    return reinterpret_cast<int (*)(int, ...)>(next_prctl)(option, a, b, c, d);
  }));
}

bool is_counter_banned_here() {
  int mode = PR_TSC_ENABLE;  // a kernel that cannot ban it does not know the question either
  system_call(SYS_prctl, PR_GET_TSC, address_of(&mode));
  return mode != PR_TSC_ENABLE;
}

// Returns whether every request will pass through them. They come before the search, which takes
// longer, so that a filter for all threads waits for its end.
bool install_stand_ins(Caller caller) {
  if (const dl_phdr_info* program = static_program())
    return !may_static_program_request({*program});
  if (caller == Caller::hook && !LoaderLock::is_known()) return false;
  modules_judged = impl::loader_changes();
  return rebind(prctl_name, reinterpret_cast<uintptr_t>(prctl_stand_in), next_prctl, caller) &&
         rebind(syscall_name, reinterpret_cast<uintptr_t>(hookline_lane_syscall),
                hookline_lane_next_syscall, caller) &&
         !may_any_module_request_unseen(caller);
}

}  // namespace

extern "C" __attribute__((used, visibility("hidden"))) long hookline_lane_confining_syscall(
    long number, unsigned long a, unsigned long b, unsigned long c, unsigned long d,
    unsigned long e) {
  const Request request =
      static_cast<int>(number) == SYS_prctl
          ? request_by_prctl(static_cast<int>(a), b)
          : request_by_seccomp(static_cast<unsigned>(a), static_cast<unsigned>(b), c);
  return pass_on(request, [=] {
    return reinterpret_cast<long (*)(long, ...)>(hookline_lane_next_syscall)(number, a, b, c, d, e);
  });
}

extern "C" void* hookline_lane_redirect(void* function) noexcept {
  if (function == nullptr) return function;
  if (address_of(function) == next_prctl) return reinterpret_cast<void*>(prctl_stand_in);
  if (address_of(function) == hookline_lane_next_syscall)
    return reinterpret_cast<void*>(hookline_lane_syscall);
  return function;
}

extern "C" bool hookline_lane_saw_filter() noexcept { return filters_added != 0; }

bool may_be_confined() noexcept { return counter_bans != 0 || filters_added != 0; }

bool is_known_to_be_free() noexcept { return sees_requests && !may_be_confined(); }

void forget_threads_of_parent() noexcept {
  if (!has_tried_to_watch) return;
  for (Visitors& visitors : all_visitors) visitors.count = 0;
  requests_ended = requests_begun.load();
}

void watch_confinement(Caller caller) noexcept {
  if (!has_tried_to_watch.exchange(true)) sees_requests = install_stand_ins(caller);
  if (is_counter_banned_here()) ban_counter_for_good();
}

// The walk waits for a hook that is opening the lane just now.
void watch_new_module(const hookline_module& module) noexcept {
  if (!has_tried_to_watch || impl::loader_changes() == modules_judged) return;
  impl::for_each_object([&module](const impl::LoadedObject& object) {
    if (object.module() != &module || !sees_requests || !requests_without_libc(object)) return;
    sees_requests = false;
    ban_counter_for_good();  // for the threads that have a clock already
  });
}

bool may_use_clock(Threads threads_at_opening) noexcept {
  if (!sees_requests) return false;
  if (threads_at_opening == one_thread || counter_was_banned) return true;
  const KernelVisit visit;
  return threads_at_opening == several_threads && !may_be_confined() && !is_counter_banned_here();
}

Stamp confinement_stamp() noexcept {
  const Stamp ended = requests_ended;
  return requests_begun == ended ? ended : no_stamp;
}

bool is_still_valid(Stamp stamp) noexcept { return stamp != no_stamp && requests_begun == stamp; }

KernelVisit::KernelVisit() noexcept
    : visitors_{all_visitors[pthread_self() * 0x9e3779b97f4a7c15 >> 60U].count} {
  ++visitors_;
}

}  // namespace hookline::lane
