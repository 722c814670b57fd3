// The instruction that gets a probe.
//
// The analysis picks an instruction of interest, such as a call. The kernel cannot probe every
// instruction, and some cost a second trap, so the probe may stand a little before or after it, on
// the same straight stretch of code. A spot knows how to get the registers of the one at the other.
#pragma once

#include <optional>
#include <vector>

#include "binary/code/function.h"

namespace hookline {

// Its makers throw NotFound.
class Spot {
 public:
  // At that instruction or before it.
  static Spot at(const Function& function, Address address);
  // At that instruction or after it, where a probe is cheapest and still has the needed values.
  // Memory may have changed by then, but no call lies in between.
  static Spot from(const Function& function, Address address, std::vector<Value> needed = {});
  static Spot at_entry(const Function& function);
  // Two different instructions, of which one is that one, and which always run in this order.
  static std::pair<Spot, Spot> pair_at(const Function& function, Address address);
  // After a call, with its result.
  static Spot after(const Function& function, Address call);

  [[nodiscard]] Address address() const { return address_; }

  // These take values that start at the instruction of interest, and give ones that start at the
  // probe. They throw NotFound.
  [[nodiscard]] Value translate(const Value& value) const;
  [[nodiscard]] Value argument(size_t number) const;
  [[nodiscard]] Value result() const;
  // The stack pointer at the function's entry, which tells one call from another.
  [[nodiscard]] Value frame() const;

 private:
  Spot(const Function& function, Address address);
  [[nodiscard]] std::optional<Value> try_translate(const Value& value) const;

  const Convention* convention_;
  Address address_;
  std::array<std::optional<Value>, thread_pointer> registers_{};
  std::optional<Value> frame_;
};

// Throws NotFound if the function ends there.
Address instruction_after(const Function& function, Address instruction);

// The address of a memory operand, with the instruction's own registers for a start.
Value address_used_by(const Function& function, Address instruction);

}  // namespace hookline
