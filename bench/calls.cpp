// A runtime that only makes calls. For each line `KIND N` on its input it makes that many, and
// prints the nanoseconds that one took. The kind `pair` makes them on each of two threads at once,
// `hundred` spreads them over 100 methods, and `switch` makes each in the next of 100 coroutines.
// `span` and `label` fire other hooks than vm::method.
#include <hookline.h>

#include <array>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"
#endif

namespace {

constexpr std::array<hookline::Symbol, 8> names{"Parser.parse", "Parser.term", "Lexer.next",
                                                "Lexer.peek",   "List.append", "Map.get",
                                                "String.hash",  "Node.visit"};

#ifdef WITH_LTTNG
template <typename Body>
void call(hookline::Symbol name, Body body) {
  lttng_ust_tracepoint(bench, enter, name.c_str());
  body();
  lttng_ust_tracepoint(bench, leave);
}

bool is_traced() { return lttng_ust_tracepoint_enabled(bench, enter); }
#else
template <typename Body>
void call(hookline::Symbol name, Body body) {
  HOOKLINE_SCOPE(vm_method, name);
  __asm__ __volatile__("" : : "r"(name.c_str()));  // so that the loop stays when hooks are disabled
  body();
}

bool is_traced() { return HOOKLINE_ENABLED(vm_method); }
#endif

// Each caller makes three calls, so there are 32 paths.
void make_calls(size_t count) {
  for (size_t round = 0; round < count / 4; ++round) {
    call(names[round % names.size()], [round] {
      for (size_t callee = 1; callee < 4; ++callee)
        call(names[(round + callee) % names.size()], [] {});
    });
  }
}

void call_a_hundred_methods(size_t count) {
  static std::array<std::array<char, 32>, 100> texts{};
  for (size_t index = 0; index < count; ++index) {
    auto& text = texts[index % texts.size()];
    if (text[0] == 0) ("Service.method" + std::to_string(index)).copy(text.data(), text.size() - 1);
    call(hookline::Symbol::from_stable(text.data()), [] {});
  }
}

void call_in_coroutines(size_t count) {
  std::array<hookline_token, 100> outer{};
  for (size_t index = 0; index < count + outer.size(); ++index) {
    hookline_token& token = outer[index % outer.size()];
    HOOKLINE_SWITCH_STACK(reinterpret_cast<uintptr_t>(&token));
    if (index < outer.size()) token = HOOKLINE_BEGIN(vm_method, names[0]);
    if (index < count) call(names[1], [] {});
    if (index >= count) HOOKLINE_END(vm_method, token);
  }
  HOOKLINE_SWITCH_STACK(0);
}

void fire(const std::string& kind, size_t count) {
  if (kind == "pair") {
    const std::jthread other{make_calls, count};
    make_calls(count);
  } else if (kind == "hundred") {
    call_a_hundred_methods(count);
  } else if (kind == "switch") {
    call_in_coroutines(count);
  } else if (kind == "span") {
    for (size_t index = 0; index < count; ++index) {
      HOOKLINE_SCOPE(vm_gc, "G1 Young Generation");
    }
  } else if (kind == "label") {
    for (size_t index = 0; index < count; ++index) HOOKLINE_FIRE(vm_class_load, "java/lang/String");
  } else {
    make_calls(count);
  }
}

}  // namespace

int main() {
  std::string kind;
  size_t count = 0;
  while (std::cin >> kind >> count) {
    const auto start = std::chrono::steady_clock::now();
    fire(kind, count);
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    std::cout << time.count() / static_cast<double>(count) << ' ' << is_traced() << std::endl;
  }
}
