// What listeners cost, beside bare indirect calls and Boost.Signals2.
#include <benchmark/benchmark.h>
#include <hookline/registry.h>

#include <boost/signals2/signal.hpp>
#include <cstdint>
#include <vector>

HOOKLINE_HOOK(bench, heard, (std::uint64_t, id));

namespace {

// The same work for every contender. It writes nothing that another thread uses.
inline void consume(std::uint64_t id) { benchmark::DoNotOptimize(id); }

__attribute__((noinline)) void bare_listener(const heard* event, void*) { consume(event->id); }

std::vector<hookline::Binding> add_listeners(long count) {
  std::vector<hookline::Binding> bindings(static_cast<size_t>(count));
  for (auto& binding : bindings)
    binding = hookline::listen<heard>([](const heard& event) { consume(event.id); });
  return bindings;
}

void indirect_calls(benchmark::State& state) {
  std::vector<void (*)(const heard*, void*)> functions(static_cast<size_t>(state.range(0)),
                                                       bare_listener);
  benchmark::DoNotOptimize(functions.data());
  heard event{0};
  for ([[maybe_unused]] auto round : state) {
    ++event.id;
    for (const auto function : functions) function(&event, nullptr);
  }
}

// The three calls that lead to a listener, with none of the registry's work in them.
void (*volatile bare_function)(const heard*, void*) = bare_listener;

__attribute__((noinline)) void bare_dispatch(const heard* event) {
  bare_function(event, nullptr);
  benchmark::ClobberMemory();
}

void (*volatile bare_channel)(const heard*) = bare_dispatch;

__attribute__((noinline)) void bare_hook(std::uint64_t id) {
  const heard event{id};
  bare_channel(&event);
}

void three_calls(benchmark::State& state) {
  std::uint64_t id = 0;
  for ([[maybe_unused]] auto round : state) bare_hook(++id);
}

void listeners(benchmark::State& state) {
  const auto bindings = add_listeners(state.thread_index() == 0 ? state.range(0) : 0);
  std::uint64_t id = 0;
  for ([[maybe_unused]] auto round : state) HOOKLINE_FIRE(heard, ++id);
}

void signals2(benchmark::State& state) {
  boost::signals2::signal<void(const heard&)> signal;
  for (long slot = 0; slot < state.range(0); ++slot)
    signal.connect([](const heard& event) { consume(event.id); });
  std::uint64_t id = 0;
  for ([[maybe_unused]] auto round : state) signal(heard{++id});
}

void add_and_dispose(benchmark::State& state) {
  const auto standing = add_listeners(state.range(0));
  for ([[maybe_unused]] auto round : state) add_listeners(1);
}

BENCHMARK(indirect_calls)->Arg(1)->Arg(4);
BENCHMARK(three_calls);
BENCHMARK(listeners)->Arg(1)->Arg(4);
BENCHMARK(listeners)->Arg(1)->Threads(2);
BENCHMARK(signals2)->Arg(1)->Arg(4);
BENCHMARK(add_and_dispose)->Arg(100)->Arg(1000);

}  // namespace
