// A tracer only changes a word of memory, so somebody has to look. A second thread could not set
// Lua's hook safely, and would make every malloc take a lock. Lua does let a signal handler set it.
// The timer counts CPU time, so that it never wakes a script that waits; the library's calls that
// wait look for themselves when they return.
#include "watcher.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <optional>

#include "debug_hook.h"

namespace hookline::lua {
namespace {

// Few programs use it, and it is ignored if one puts its handler back to the default.
constexpr int watch_signal = SIGURG;
constexpr timespec watch_interval{0, 10'000'000};

thread_local bool runs_script = false;
std::optional<timer_t> watch_timer;

void look() {
  if (runs_script) notice_interest();
}

void start_timer() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = watch_signal;
  event._sigev_un._tid = gettid();
  timer_t timer{};
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) {
    static_cast<void>(std::fprintf(
        stderr, "hookline-lua: cannot make a timer (%s), so a tracer may be noticed late\n",
        std::strerror(errno)));
    return;
  }
  const itimerspec times{watch_interval, watch_interval};
  timer_settime(timer, 0, &times, nullptr);
  watch_timer = timer;
}

// A child inherits no timer.
void restart_in_child() {
  const bool was_watching = watch_timer.has_value();
  watch_timer.reset();
  if (was_watching && runs_script) start_timer();
}

template <typename Result>
Result after_waiting(Result result) {
  look();
  return result;
}

}  // namespace

void start_watcher() {
  runs_script = true;
  struct sigaction action {};
  action.sa_handler = [](int) { look(); };
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  sigaction(watch_signal, &action, nullptr);
  pthread_atfork(nullptr, nullptr, restart_in_child);
  start_timer();
}

void stop_watcher() {
  runs_script = false;
  if (watch_timer) timer_delete(*watch_timer);
  watch_timer.reset();
}

bool is_scripts_thread() { return runs_script; }

// The linker sends the calls of Lua's io and os libraries here.
size_t real_fread(void*, size_t, size_t, FILE*) __asm__("__real_fread");
size_t watched_fread(void*, size_t, size_t, FILE*) __asm__("__wrap_fread");
void real_funlockfile(FILE*) __asm__("__real_funlockfile");
void watched_funlockfile(FILE*) __asm__("__wrap_funlockfile");
int real_pclose(FILE*) __asm__("__real_pclose");
int watched_pclose(FILE*) __asm__("__wrap_pclose");
int real_system(const char*) __asm__("__real_system");
int watched_system(const char*) __asm__("__wrap_system");

size_t watched_fread(void* buffer, size_t size, size_t count, FILE* file) {
  return after_waiting(real_fread(buffer, size, count, file));
}

// It follows the reading of each line and number.
void watched_funlockfile(FILE* file) {
  real_funlockfile(file);
  look();
}

int watched_pclose(FILE* file) { return after_waiting(real_pclose(file)); }

int watched_system(const char* command) { return after_waiting(real_system(command)); }

}  // namespace hookline::lua
