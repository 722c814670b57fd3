#include "fuzzing.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <span>

#include "adapters/adapter_file.h"
#include "base/embedded.h"
#include "base/text.h"

namespace hookline {
EmbeddedFiles embedded_adapters();
}

namespace hookline::fuzz {
namespace {

struct Fuzzer {
  std::string_view name;
  void (*run)(std::string_view);
};

constexpr std::array<Fuzzer, 12> fuzzers{{{"notes", notes},
                                          {"functions", functions},
                                          {"frames", stack_frames},
                                          {"arguments", arguments},
                                          {"schema", schema},
                                          {"adapter", adapter},
                                          {"lane", lane_memory},
                                          {"counters", perf_data},
                                          {"events", event_pipe},
                                          {"proc", proc_text},
                                          {"report", report},
                                          {"settings", settings}}};

const Fuzzer* chosen = nullptr;

}  // namespace

void require(bool holds, std::string_view promise, std::string_view evidence) {
  if (holds) return;
  fmt::print(stderr, "Broken promise: {}\n{}\n", promise, printable(evidence));
  std::abort();
}

void require_safe_on_terminal(std::string_view text) {
  for (const std::string_view line : split(text, '\n'))
    require(printable(line) == line, "text is safe on a terminal", line);
}

void require_json(std::string_view text) {
  require(nlohmann::json::accept(text.data(), text.data() + text.size()), "the JSON is valid",
          text);
  require_safe_on_terminal(text);
}

Fd file_with(std::string_view bytes) {
  Fd file{memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  require(file && write_all(file.get(), bytes), "the fuzzer can make a file in memory");
  return file;
}

const std::vector<Adapter>& built_in_adapters() {
  static const std::vector<Adapter> adapters = [] {
    std::vector<Adapter> all;
    for (const EmbeddedFile& file : embedded_adapters())
      all.push_back(parse_adapter(file.bytes, std::string{file.name}));
    return all;
  }();
  return adapters;
}

}  // namespace hookline::fuzz

// libFuzzer leaves alone the options that begin with two dashes.
// NOLINTNEXTLINE(readability-identifier-naming, readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  using namespace hookline::fuzz;
  for (std::string_view word : std::span{*words, static_cast<size_t>(*count)}) {
    if (!hookline::consume(word, "--fuzzer=")) continue;
    const auto* named = std::ranges::find(fuzzers, word, &Fuzzer::name);
    if (named != fuzzers.end()) chosen = named;
  }
  if (chosen != nullptr) return 0;
  fmt::print(stderr, "Give --fuzzer=NAME, with one of these:\n");
  for (const Fuzzer& fuzzer : fuzzers) fmt::print("{}\n", fuzzer.name);
  std::exit(2);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, size_t size) {
  hookline::fuzz::chosen->run({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
