// Follows one of a runtime's own counters in a process, by running its recipe from outside.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "binary/probe_file.h"
#include "processes/memory.h"

namespace hookline {

class CounterWatch {
 public:
  using Totals = std::array<std::uint64_t, HL_RECIPE_RESULTS>;

  explicit CounterWatch(OwnCounter counter) : counter_{std::move(counter)} {}

  // `shift` is what the loader added to the addresses of the counter's file. Memory that is opened
  // before an exec reads as nothing after it, so no other program is mistaken for this one.
  void open(std::shared_ptr<const ProcessMemory> memory, std::uint64_t shift);
  void close() { memory_.reset(); }

  // What it has shown so far is left out.
  void restart();
  void poll();

  [[nodiscard]] const OwnCounter& counter() const { return counter_; }
  // Nothing if the process could never be read.
  [[nodiscard]] const std::optional<Totals>& growth() const { return growth_; }

 private:
  OwnCounter counter_;
  std::shared_ptr<const ProcessMemory> memory_;
  std::uint64_t shift_ = 0;
  std::optional<Totals> last_;
  std::optional<Totals> growth_;
};

struct RecipeResult {
  hl_outcome outcome;
  CounterWatch::Totals arguments{};
};

// For a recipe that uses no register and no note.
RecipeResult run_recipe(std::span<const hl_step> steps, const ProcessMemory& memory,
                        std::uint64_t shift);

}  // namespace hookline
