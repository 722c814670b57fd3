// Looks for a tracer whenever the script has waited. The watcher's timer counts CPU time, so a
// server that mostly waits could otherwise answer many requests before its next tick.
#include <cstdio>

#include "libc_function.h"
#include "watcher.h"

namespace hookline::lua {
namespace {

template <typename Result>
Result after_waiting(Result result) {
  look_for_tracers();
  return result;
}

}  // namespace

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
  look_for_tracers();
}

int watched_pclose(FILE* file) { return after_waiting(real_pclose(file)); }

int watched_system(const char* command) { return after_waiting(real_system(command)); }

// The calls in which C modules wait. Each takes at most six words, and returns one.
#define HOOKLINE_WAITING_CALLS(each)                                                        \
  each(accept) each(accept4) each(clock_nanosleep) each(connect) each(epoll_pwait)          \
      each(epoll_wait) each(fgets) each(getline) each(nanosleep) each(pause) each(poll)     \
          each(ppoll) each(pselect) each(read) each(readv) each(recv) each(recvfrom)        \
              each(recvmmsg) each(recvmsg) each(select) each(sem_timedwait) each(sem_wait)  \
                  each(sleep) each(usleep) each(waitpid) each(__fgets_chk) each(__poll_chk) \
                      each(__read_chk) each(__recv_chk) each(__recvfrom_chk)

#define HOOKLINE_WATCH_CALL(name)                                         \
  static constinit LibcFunction next_##name{#name};                       \
  long watched_##name(long, long, long, long, long, long) __asm__(#name); \
  long watched_##name(long a, long b, long c, long d, long e, long f) {   \
    return after_waiting(next_##name.call<long>(a, b, c, d, e, f));       \
  }
#define HOOKLINE_FIND_CALL(name) next_##name.find();

// NOLINTBEGIN(bugprone-reserved-identifier): some are libc's names
HOOKLINE_WAITING_CALLS(HOOKLINE_WATCH_CALL)
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((constructor)) static void find_waiting_calls() {
  HOOKLINE_WAITING_CALLS(HOOKLINE_FIND_CALL)
}

}  // namespace hookline::lua
