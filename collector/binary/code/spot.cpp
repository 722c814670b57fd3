#include "binary/code/spot.h"

#include <algorithm>

namespace hookline {
namespace {

constexpr int longest_move = 8;

const Instruction& instruction_at(const Function& function, Address address) {
  const Instruction* instruction = function.at(address);
  if (instruction == nullptr) throw NotFound{"no instruction starts at {:#x}", address};
  return *instruction;
}

// Null if it can be reached in another way too.
const Instruction* only_way_to(const Function& function, const Instruction& instruction) {
  if (instruction.address == function.entry() || function.is_jumped_to(instruction.address) ||
      &instruction == function.instructions().data())
    return nullptr;
  const Instruction* before = &instruction - 1;
  return before->next() == instruction.address && before->flow == Instruction::Flow::goes_on
             ? before
             : nullptr;
}

[[noreturn]] void refuse(Address address) {
  throw NotFound{"no probe can stand at its instruction at {:#x}", address};
}

}  // namespace

Spot::Spot(const Function& function, Address address)
    : convention_{&convention_of(function.image().machine())},
      address_{address},
      frame_{function.state_before(address).locate(Value::at_start(convention_->stack))} {}

Spot Spot::at(const Function& function, Address address) {
  const Instruction* const wanted = &instruction_at(function, address);
  const Instruction* probed = wanted;
  for (int moved = 0; !probed->can_be_probed; ++moved) {
    probed = only_way_to(function, *probed);
    if (probed == nullptr || moved == longest_move) refuse(address);
  }
  Spot spot{function, probed->address};
  MachineState state{function.image()};
  for (; probed != wanted; ++probed) state.apply(*probed);
  for (RegisterNumber number = 0; number < thread_pointer; ++number)
    spot.registers_.at(number) = state[number];
  return spot;
}

Spot Spot::from(const Function& function, Address address, std::vector<Value> needed) {
  std::optional<Spot> best;
  MachineState state{function.image()};
  const Instruction* probed = &instruction_at(function, address);
  for (int moved = 0; moved <= longest_move; ++moved) {
    if (probed->can_be_probed && (!best || probed->is_cheap_to_probe)) {
      Spot spot{function, probed->address};
      for (RegisterNumber number = 0; number < thread_pointer; ++number) {
        const Value own = Value::at_start(number);
        spot.registers_.at(number) = state[number] == own ? own : state.locate(own);
      }
      if (!std::ranges::all_of(needed,
                               [&](const Value& each) { return !!spot.try_translate(each); }) ||
          (best && best->frame_ && !spot.frame_))
        break;
      best = spot;
      if (probed->is_cheap_to_probe) break;
    }
    const Instruction* next = function.at(probed->next());
    if (next == nullptr || only_way_to(function, *next) != probed) break;
    state.apply(*std::exchange(probed, next));
  }
  if (!best) refuse(address);
  return *best;
}

Spot Spot::at_entry(const Function& function) {
  if (function.is_jumped_to(function.entry()))
    throw NotFound{"a loop leads back to the start of its function at {:#x}", function.entry()};
  const Convention& convention = convention_of(function.image().machine());
  std::vector<Value> needed{Value::at_start(convention.stack)};
  std::ranges::transform(convention.arguments, std::back_inserter(needed), Value::at_start);
  return from(function, function.entry(), needed);
}

std::pair<Spot, Spot> Spot::pair_at(const Function& function, Address address) {
  const Spot own = at(function, address);
  if (const Instruction* before = only_way_to(function, instruction_at(function, own.address())))
    return {at(function, before->address), own};
  const Instruction& next = instruction_at(function, instruction_after(function, address));
  if (only_way_to(function, next) == nullptr) refuse(address);
  return {own, from(function, next.address)};
}

Spot Spot::after(const Function& function, Address call) {
  return from(function, instruction_after(function, call),
              {Value::at_start(convention_of(function.image().machine()).result)});
}

std::optional<Value> Spot::try_translate(const Value& value) const {
  if (value.origin == Value::Origin::zero) return value;
  if (value.origin != Value::Origin::start || value.id >= registers_.size()) return std::nullopt;
  Value translated = registers_.at(value.id).value_or(Value{});
  for (const Value::Read& read : value.reads())
    translated = translated.plus(read.offset).read(read.size);
  const bool is_at_hand =
      translated.origin == Value::Origin::zero ||
      (translated.origin == Value::Origin::start && translated.id != thread_pointer);
  return is_at_hand ? std::optional{translated.plus(value.offset)} : std::nullopt;
}

Value Spot::translate(const Value& value) const {
  if (const std::optional<Value> translated = try_translate(value)) return *translated;
  throw NotFound{"a value that it needs is not at hand at {:#x}", address_};
}

Value Spot::argument(size_t number) const {
  return translate(Value::at_start(convention_->arguments[number]));
}

Value Spot::result() const { return translate(Value::at_start(convention_->result)); }

Value Spot::frame() const {
  if (!frame_) throw NotFound{"its stack cannot be followed to {:#x}", address_};
  return *frame_;
}

Address instruction_after(const Function& function, Address instruction) {
  return instruction_at(function, instruction_at(function, instruction).next()).address;
}

Value address_used_by(const Function& function, Address instruction) {
  std::vector<Access> accesses;
  MachineState{function.image()}.apply(instruction_at(function, instruction), &accesses);
  return accesses.empty() ? Value{} : accesses.front().address;
}

}  // namespace hookline
