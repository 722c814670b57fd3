// A tracer only changes a word of memory, so somebody has to look. A second thread could not set
// Lua's hook safely, and would make every malloc take a lock. Lua does let a signal handler set it.
// The timer counts CPU time, so that it never wakes a script that waits; the calls that wait look
// for themselves when they return (waits.cpp).
//
// The timer's signal is only borrowed. While a C module handles or blocks it, the timer stands
// still, so the module gets no tick. Lua's hook is on instead, and looks at every call.
#include "watcher.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <optional>

#include "debug_hook.h"
#include "libc_function.h"

namespace hookline::lua {
namespace {

// Few programs use it, and it is ignored by default.
constexpr int watch_signal = SIGURG;
constexpr timespec watch_interval{0, 10'000'000};

constinit LibcFunction next_sigaction{"sigaction"};
constinit LibcFunction next_signal{"signal"};
constinit LibcFunction next_sysv_signal{"__sysv_signal"};
constinit LibcFunction next_sigprocmask{"sigprocmask"};
constinit LibcFunction next_pthread_sigmask{"pthread_sigmask"};

thread_local bool runs_script = false;
std::optional<timer_t> watch_timer;
std::atomic<pid_t> watched_process{0};
std::atomic<bool> is_signal_taken{false};
std::atomic<bool> is_signal_blocked{false};  // on the script's thread

// The child of a vfork shares this memory, but not the timer.
bool is_watching() { return watched_process == getpid(); }

void on_tick(int /*signal*/) { look_for_tracers(); }

void handle_ticks() {
  struct sigaction action {};
  action.sa_handler = on_tick;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  next_sigaction.call<int>(watch_signal, &action, nullptr);
}

void set_timer() {
  const bool ticks = watch_timer && !is_signal_taken && !is_signal_blocked;
  const itimerspec times = ticks ? itimerspec{watch_interval, watch_interval} : itimerspec{};
  if (watch_timer) timer_settime(*watch_timer, 0, &times, nullptr);
  hook_must_look = ticks ? 0 : 1;
  look_for_tracers();
}

void start_timer() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = watch_signal;
  event._sigev_un._tid = gettid();
  if (timer_t timer{}; timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0)
    watch_timer = timer;
  watched_process = getpid();
  set_timer();
}

// A child inherits no timer.
void restart_in_child() {
  watch_timer.reset();
  if (runs_script) start_timer();
}

// The timer stops before a module's handler comes, and starts again once that has gone.
template <typename Change>
auto change_handler(int number, sighandler_t handler, Change change) {
  if (number != watch_signal || !is_watching()) return change();
  const bool takes = handler != on_tick && handler != SIG_DFL && handler != SIG_IGN;
  if (takes && !is_signal_taken.exchange(true)) set_timer();
  const auto result = change();
  if (takes) return result;
  handle_ticks();
  if (is_signal_taken.exchange(false)) set_timer();
  return result;
}

int change_mask(LibcFunction& next, int how, const sigset_t* mask, sigset_t* earlier) {
  if (runs_script && mask != nullptr) {
    const bool is_named = sigismember(mask, watch_signal) == 1;
    const bool blocks = is_named ? how != SIG_UNBLOCK : how != SIG_SETMASK && is_signal_blocked;
    if (blocks != is_signal_blocked && is_watching()) {
      is_signal_blocked = blocks;
      set_timer();
    }
  }
  return next.call<int>(how, mask, earlier);
}

}  // namespace

void start_watcher() {
  for (LibcFunction* function : {&next_signal, &next_sysv_signal, &next_sigprocmask})
    function->find();
  runs_script = true;
  struct sigaction action {};
  next_sigaction.call<int>(watch_signal, nullptr, &action);  // a preloaded library may have set one
  is_signal_taken = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  if (!is_signal_taken) handle_ticks();
  sigset_t mask;
  next_pthread_sigmask.call<int>(SIG_BLOCK, nullptr, &mask);
  is_signal_blocked = sigismember(&mask, watch_signal) == 1;
  pthread_atfork(nullptr, nullptr, restart_in_child);
  start_timer();
}

void stop_watcher() {
  runs_script = false;
  watched_process = 0;
  if (watch_timer) timer_delete(*watch_timer);
  watch_timer.reset();
}

void look_for_tracers() {
  if (runs_script) notice_interest();
}

bool is_scripts_thread() { return runs_script; }

// C modules get these in place of libc's.
int watched_sigaction(int, const struct sigaction*, struct sigaction*) __asm__("sigaction");
sighandler_t watched_signal(int, sighandler_t) __asm__("signal");
sighandler_t watched_sysv_signal(int, sighandler_t) __asm__("__sysv_signal");
int watched_sigprocmask(int, const sigset_t*, sigset_t*) __asm__("sigprocmask");
int watched_pthread_sigmask(int, const sigset_t*, sigset_t*) __asm__("pthread_sigmask");

int watched_sigaction(int number, const struct sigaction* action, struct sigaction* earlier) {
  const auto change = [=] { return next_sigaction.call<int>(number, action, earlier); };
  return action != nullptr ? change_handler(number, action->sa_handler, change) : change();
}

sighandler_t watched_signal(int number, sighandler_t handler) {
  return change_handler(number, handler,
                        [=] { return next_signal.call<sighandler_t>(number, handler); });
}

sighandler_t watched_sysv_signal(int number, sighandler_t handler) {
  return change_handler(number, handler,
                        [=] { return next_sysv_signal.call<sighandler_t>(number, handler); });
}

int watched_sigprocmask(int how, const sigset_t* mask, sigset_t* earlier) {
  return change_mask(next_sigprocmask, how, mask, earlier);
}

int watched_pthread_sigmask(int how, const sigset_t* mask, sigset_t* earlier) {
  return change_mask(next_pthread_sigmask, how, mask, earlier);
}

}  // namespace hookline::lua
