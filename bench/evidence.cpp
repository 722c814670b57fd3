// A process for measuring what the evidence of a pause costs. For each line `pause GAP` or `other
// GAP` on its input it waits that many microseconds, fires one empty span, and prints the
// nanoseconds that the span took. Usage: bench_evidence THREADS
#include <hookline/vm.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <string>
#include <thread>

HOOKLINE_SPAN(bench, other);
HOOKLINE_SPAN(bench, warm_up);

namespace {

using Clock = std::chrono::steady_clock;

Clock::duration time_span(bool is_pause) {
  const Clock::time_point start = Clock::now();
  if (is_pause) {
    HOOKLINE_SCOPE(vm_gc_pause);
  } else {
    HOOKLINE_SCOPE(other);
  }
  return Clock::now() - start;
}

}  // namespace

int main(int count, char** arguments) {
  for (int more = count > 1 ? std::stoi(arguments[1]) - 1 : 0; more > 0; --more)
    std::thread{pause}.detach();
  std::string kind;
  for (long gap = 0; std::cin >> kind >> gap;) {
    // The kernel's path to a probe is then equally warm for both kinds.
    const Clock::time_point until = Clock::now() + std::chrono::microseconds{gap};
    while (Clock::now() < until) {
      HOOKLINE_SCOPE(warm_up);
    }
    std::cout << std::chrono::nanoseconds{time_span(kind == "pause")}.count() << std::endl;
  }
}
