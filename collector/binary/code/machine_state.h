// The values of the registers and of the function's own stack, and what an instruction does to
// them.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "binary/code/value.h"

namespace hookline {

// One read or write of memory.
struct Access {
  Value address;
  std::uint8_t size;
  std::optional<Value> stored{};  // nothing for a read
};

class MachineState {
 public:
  static constexpr size_t max_slots = 24;
  static constexpr size_t most_bytes_of_stack = max_slots * (sizeof(Value) + sizeof(Address));

  enum class Choice : std::uint8_t { open, left, right };  // of a conditional move

  // Each register has its own value at the start.
  explicit MachineState(const Image& image);
  static MachineState with_nothing_known(const Image& image);

  [[nodiscard]] const Value& operator[](RegisterNumber number) const {
    return registers_.at(number);
  }
  [[nodiscard]] const Value& argument(size_t number) const;
  [[nodiscard]] const Value& result() const;
  [[nodiscard]] const Value& stack() const;
  void set(RegisterNumber number, const Value& value) { registers_.at(number) = value; }

  [[nodiscard]] Value evaluate(const Operand& operand, std::vector<Access>* reads = nullptr) const;

  // A call spoils what the convention lets it, and its result is produced by its address.
  void apply(const Instruction& instruction, std::vector<Access>* accesses = nullptr,
             Choice choice = Choice::open);

  // Whether a branch is taken, if it tests constants.
  [[nodiscard]] std::optional<bool> takes(const Instruction& branch) const;

  // Keeps what both states agree on. Returns whether that changed anything.
  bool merge(const MachineState& other);
  // Gives each unknown register an identity, so that its copies can be told.
  void identify_unknowns(Address place);

  // How to get a value from the registers as they are now, which the answer has for its start.
  [[nodiscard]] std::optional<Value> locate(const Value& wanted) const;

  bool operator==(const MachineState& other) const {
    return registers_ == other.registers_ && slots_ == other.slots_;
  }

 private:
  [[nodiscard]] Value sum_of(const Operand& operand) const;
  [[nodiscard]] Value read(const Value& address, const Operand& operand) const;
  [[nodiscard]] std::optional<std::uint64_t> slot_of(const Value& address) const;
  void write(const Operand& into, Value value, std::vector<Access>* accesses);

  const Image* image_;
  std::array<Value, register_count> registers_{};
  std::vector<std::pair<std::uint64_t, Value>>
      slots_;  // words, by their distance from the stack's start
  std::optional<std::pair<std::uint64_t, std::uint64_t>> compared_;
};

}  // namespace hookline
