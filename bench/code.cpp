// Prints `name: value` lines about code instrumentation, for bench/probes.py.
#include <hookline/instrument.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <vector>

namespace {

using namespace hookline;

constexpr uint32_t sections_in_source = 1'000;
constexpr uint32_t sections_in_root = 20;
constexpr std::string_view line = "x = f(y)\n";

// Returns its last section.
hookline_section* load(const std::string& name) {
  std::string text;
  for (uint32_t number = 0; number < sections_in_source; ++number) text += line;
  const hookline_source_info info{sizeof info, name.c_str(), "text/x-bench", text.data(),
                                  text.size(), false,        nullptr,        nullptr};
  hookline_source* source = nullptr;
  hookline_code_load_source(&info, &source);
  std::array<hookline_section*, sections_in_root> sections{};
  for (uint32_t start = 0; start < text.size();) {
    std::array<hookline_section_info, sections_in_root> infos{};
    for (hookline_section_info& section : infos) {
      section = {{start, start + uint32_t{line.size()} - 1}, HOOKLINE_TAG_STATEMENT, nullptr, 0};
      start += uint32_t{line.size()};
    }
    hookline_root* root = nullptr;
    hookline_code_add_root(source, "function", {infos.front().range.start, infos.back().range.end},
                           false, &root);
    hookline_code_add_sections(root, infos.data(), infos.size(), sections.data());
  }
  return sections.back();
}

template <typename Action>
double least_nanoseconds(int rounds, Action action) {
  std::chrono::duration<double, std::nano> least = std::chrono::hours{1};
  for (int round = 0; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    action();
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

size_t bytes_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

double cost_of_binding() {
  return least_nanoseconds(
      200, [] { code::on_execution(code::Filter{}.source({"0"})).attach().dispose(); });
}

double cost_of_visit(hookline_section* section) {
  constexpr int visits = 100'000;
  return least_nanoseconds(100,
                           [section] {
                             for (int count = 0; count < visits; ++count) {
                               hookline_visit visit;
                               hookline_code_enter(&visit, section, nullptr, nullptr, nullptr);
                               hookline_code_leave(&visit, hookline_int_result(count));
                             }
                           }) /
         visits;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): no listener here belongs to the language
int main() {
  hookline_section* section = load("0");
  double alone = INFINITY;
  double among_many = INFINITY;
  // They take turns, because the machine's speed drifts.
  for (int turn = 0; turn < 5; ++turn) {
    alone = std::min(alone, cost_of_binding());
    hookline_save_registry();
    const size_t before = bytes_in_use();
    for (int number = 1; number <= 1'000; ++number) load(std::to_string(number));
    if (turn == 0)
      std::cout << "bytes: " << static_cast<double>(bytes_in_use() - before) / 1e6 << '\n';
    among_many = std::min(among_many, cost_of_binding());
    hookline_restore_registry();
  }
  std::cout << "binding, alone: " << alone << "\nbinding, among many: " << among_many << '\n';
  std::cout << "visit, no instrument: " << cost_of_visit(section) << '\n';
  const auto ignore = [](const code::Event&) {};
  const Binding binding =
      code::on_execution(code::Filter{}.this_section(section)).enter(ignore).leave(ignore).attach();
  std::cout << "visit, one instrument: " << cost_of_visit(section) << '\n';
}
