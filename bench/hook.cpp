// What a hook costs while it is off, beside <sys/sdt.h> with a semaphore.
#define _SDT_HAS_SEMAPHORES 1  // NOLINT(bugprone-reserved-identifier): the name is <sys/sdt.h>'s

#include <benchmark/benchmark.h>
#include <hookline/hook.h>
#include <sys/sdt.h>

#include <cstdint>

HOOKLINE_HOOK(bench, tick, (std::uint64_t, id), (const char*, label));
HOOKLINE_SPAN(bench, work, (const char*, label));

extern "C" {
__attribute__((section(".probes"), used)) volatile unsigned short peer_tick_semaphore = 0;
}

namespace {

// Each round fires this often, so that the loop's own branch does not hide the hook.
constexpr int fires_per_round = 8;

template <typename Fire>
void measure(benchmark::State& state, Fire fire) {
  std::uint64_t id = 0;
  while (state.KeepRunningBatch(1024L * fires_per_round)) {
    for (int round = 0; round < 1024; ++round) {
#pragma GCC unroll 8
      for (int repeat = 0; repeat < fires_per_round; ++repeat) {
        fire(id);
        benchmark::ClobberMemory();
      }
      ++id;
    }
  }
}

void no_hook(benchmark::State& state) {
  measure(state, [](std::uint64_t) {});
}

void hook_off(benchmark::State& state) {
  measure(state, [](std::uint64_t id) { HOOKLINE_FIRE(tick, id, "label"); });
}

void span_off(benchmark::State& state) {
  measure(state, [](std::uint64_t) { HOOKLINE_SCOPE(work, "label"); });
}

void sdt_off(benchmark::State& state) {
  measure(state, [](std::uint64_t id) {
    const char* label = "label";
    if (__builtin_expect(peer_tick_semaphore, 0) != 0) STAP_PROBE2(peer, tick, id, label);
  });
}

BENCHMARK(no_hook);
BENCHMARK(hook_off);
BENCHMARK(span_off);
BENCHMARK(sdt_off);

}  // namespace
