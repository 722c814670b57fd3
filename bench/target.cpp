// A process for tracers to attach to. For each line `event N` or `span N` on its input it fires
// that many, and prints the nanoseconds that one took.
#include <hookline/hook.h>

#include <array>
#include <chrono>
#include <iostream>
#include <string>
#include <string_view>

HOOKLINE_HOOK(bench, event, (std::string_view, label));
HOOKLINE_SPAN(bench, span, (std::string_view, label));

int main() {
  constexpr std::array<std::string_view, 4> labels{"G1 Young Generation", "NZ", "card",
                                                   "java/lang/String"};
  std::string kind;
  size_t count = 0;
  while (std::cin >> kind >> count) {
    const bool spans = kind == "span";
    const auto start = std::chrono::steady_clock::now();
    for (size_t index = 0; index < count; ++index) {
      if (spans) {
        HOOKLINE_SCOPE(span, labels[index % labels.size()]);
      } else {
        HOOKLINE_FIRE(event, labels[index % labels.size()]);
      }
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    std::cout << time.count() / static_cast<double>(count) << ' ' << HOOKLINE_ENABLED(event)
              << std::endl;
  }
}
