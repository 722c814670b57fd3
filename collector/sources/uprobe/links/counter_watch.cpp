#include "sources/uprobe/links/counter_watch.h"

#include <algorithm>

namespace hookline {

RecipeResult run_recipe(std::span<const hl_step> steps, const ProcessMemory& memory,
                        std::uint64_t shift) {
  std::array<std::uint64_t, HL_RECIPE_WORDS> words{};
  words[HL_SHIFT_WORD] = shift;
  size_t next = 0;
  for (int done = 0; done < HL_STEP_BUDGET && next < steps.size(); ++done) {
    const hl_step& step = steps[next++];
    const std::uint64_t operand = words.at(step.right) + static_cast<std::uint64_t>(step.constant);
    if (step.operation < HL_IF_EQUAL) {
      words.at(step.into) = hl_compute(step.operation, words.at(step.left), operand);
    } else if (step.operation < HL_GET_REGISTER) {
      if (hl_compute(step.operation, words.at(step.left), operand) != 0) next = step.target;
    } else if (step.operation == HL_READ) {
      const std::string bytes = memory.read(operand, step.size);
      if (bytes.size() != step.size) break;
      words.at(step.into) = record_as<std::uint64_t>(bytes);
    } else if (step.operation == HL_STOP) {
      RecipeResult result{static_cast<hl_outcome>(operand)};
      std::copy_n(words.begin(), result.arguments.size(), result.arguments.begin());
      return result;
    } else {
      break;
    }
  }
  return {HL_CANNOT_READ};
}

void CounterWatch::open(std::shared_ptr<const ProcessMemory> memory, std::uint64_t shift) {
  memory_ = std::move(memory);
  shift_ = shift;
  last_.reset();
  poll();
}

void CounterWatch::restart() {
  last_.reset();
  growth_.reset();
  poll();
}

// A runtime that has not set its counter up has counted nothing. A reading is several reads, so it
// can be too low while the runtime changes its data. Growth is therefore a lower bound.
void CounterWatch::poll() {
  if (!memory_) return;
  const RecipeResult result = run_recipe(counter_.recipe, *memory_, shift_);
  if (result.outcome == HL_CANNOT_READ || (result.outcome == HL_IS_NO_EVENT && last_)) return;
  if (!growth_) growth_.emplace();
  if (!last_) last_ = result.arguments;
  for (size_t number = 0; number < last_->size(); ++number) {
    const std::uint64_t now = result.arguments.at(number);
    std::uint64_t& last = last_->at(number);
    if (now < last && counter_.is_reset_at_times) last = 0;
    if (now > last) growth_->at(number) += now - std::exchange(last, now);
  }
}

}  // namespace hookline
