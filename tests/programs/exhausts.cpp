// Runs out of memory on a second thread and then on the first, and survives both.
#include <sys/resource.h>

#include <cstdio>
#include <new>
#include <thread>

namespace {

void* volatile last_block;

void exhaust() {
  const rlimit limit{1, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &limit);
  try {
    for (;;) last_block = new char[8];
  } catch (const std::bad_alloc&) {
    static_cast<void>(std::fputs("caught\n", stderr));
  }
}

}  // namespace

int main() {
  std::thread{exhaust}.join();
  exhaust();
}
