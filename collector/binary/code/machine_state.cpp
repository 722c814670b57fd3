#include "binary/code/machine_state.h"

#include <algorithm>
#include <bit>

namespace hookline {
namespace {

std::uint64_t combine(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 31U);
}

// Leaves out the offset.
std::uint64_t identity_of(const Value& value) {
  std::uint64_t hash = combine(static_cast<std::uint64_t>(value.origin), value.id);
  for (const Value::Read& read : value.reads()) hash = combine(hash, read.offset);
  return hash;
}

std::uint64_t narrowed(std::uint64_t number, std::uint8_t size, bool is_signed) {
  if (size >= sizeof number || size == 0) return number;
  const unsigned spare_bits = 64 - 8U * size;
  number <<= spare_bits;
  return is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(number) >> spare_bits)
                   : number >> spare_bits;
}

// The same two values always give the same sum, so two accesses through it can be matched.
Value add_values(const Value& left, const Value& right) {
  if (const auto number = right.number()) return left.plus(*number);
  if (const auto number = left.number()) return right.plus(*number);
  if (left.origin == Value::Origin::unknown || right.origin == Value::Origin::unknown) return {};
  return Value::produced_by(identity_of(left) + identity_of(right))
      .plus(left.offset + right.offset);
}

// A constant has all of its bits settled.
std::pair<std::uint8_t, std::uint8_t> ones_and_zeros(const Value& value) {
  const auto number = value.number();
  return number ? std::pair{static_cast<std::uint8_t>(*number), static_cast<std::uint8_t>(~*number)}
                : std::pair{value.ones, value.zeros};
}

Value combine_bits(bool is_and, const Value& left, const Value& right, std::uint64_t id) {
  if (left.number() && right.number())
    return Value::of_number(is_and ? left.offset & right.offset : left.offset | right.offset);
  const auto [left_ones, left_zeros] = ones_and_zeros(left);
  const auto [right_ones, right_zeros] = ones_and_zeros(right);
  Value result = Value::produced_by(id);
  result.ones = is_and ? left_ones & right_ones : left_ones | right_ones;
  result.zeros = is_and ? left_zeros | right_zeros : left_zeros & right_zeros;
  return result;
}

Value compute(Effect::Kind kind, const Value& left, const Value& right, std::uint64_t id,
              MachineState::Choice choice) {
  switch (kind) {
    case Effect::Kind::add: return add_values(left, right);
    case Effect::Kind::subtract: return right.number() ? left.plus(0 - right.offset) : Value{};
    case Effect::Kind::bit_and:
    case Effect::Kind::bit_or: return combine_bits(kind == Effect::Kind::bit_and, left, right, id);
    case Effect::Kind::either:
      if (choice == MachineState::Choice::open) return left == right ? left : Value{};
      return choice == MachineState::Choice::left ? left : right;
    default: return left;
  }
}

}  // namespace

MachineState::MachineState(const Image& image) : image_{&image} {
  for (RegisterNumber number = 0; number < register_count; ++number)
    set(number, Value::at_start(number));
}

MachineState MachineState::with_nothing_known(const Image& image) {
  MachineState state{image};
  state.registers_.fill({});
  return state;
}

const Value& MachineState::argument(size_t number) const {
  return registers_.at(convention_of(image_->machine()).arguments[number]);
}

const Value& MachineState::result() const {
  return registers_.at(convention_of(image_->machine()).result);
}

const Value& MachineState::stack() const {
  return registers_.at(convention_of(image_->machine()).stack);
}

// The width of an operand matters only to a constant. Any other value is taken to fit.
Value MachineState::sum_of(const Operand& operand) const {
  const auto part = [&](RegisterNumber number) {
    if (number == no_register) return Value::of_number(0);
    const Value& value = registers_.at(number);
    return value.number() && operand.kind == Operand::Kind::sum
               ? Value::of_number(narrowed(value.offset, operand.size, operand.is_signed))
               : value;
  };
  Value index = part(operand.index);
  if (index.number()) {
    index.offset *= operand.scale;
  } else if (operand.scale != 1 && index.origin != Value::Origin::unknown) {
    index = Value::produced_by(combine(identity_of(index) + index.offset, operand.scale));
  }
  return add_values(part(operand.base), index).plus(operand.number);
}

std::optional<std::uint64_t> MachineState::slot_of(const Value& address) const {
  return address.distance_from(Value::at_start(convention_of(image_->machine()).stack));
}

Value MachineState::read(const Value& address, const Operand& operand) const {
  if (const auto slot = slot_of(address)) {
    const auto known = std::ranges::find(slots_, *slot, &decltype(slots_)::value_type::first);
    if (known != slots_.end()) return known->second;
  }
  const auto fixed = address.number();
  if (!fixed || operand.size > sizeof(Address) || !image_->is_constant(*fixed))
    return address.read(operand.size);
  if (operand.size < sizeof(Address))
    return Value::of_number(
        narrowed(image_->number<std::uint64_t>(*fixed), operand.size, operand.is_signed));
  return image_->import_at(*fixed).empty() ? Value::of_number(image_->pointer(*fixed))
                                           : Value{.origin = Value::Origin::imported, .id = *fixed};
}

Value MachineState::evaluate(const Operand& operand, std::vector<Access>* reads) const {
  if (operand.kind == Operand::Kind::unknown) return {};
  const Value sum = sum_of(operand);
  if (operand.kind == Operand::Kind::sum) return sum;
  if (reads != nullptr) reads->push_back({sum, operand.size});
  return read(sum, operand);
}

void MachineState::write(const Operand& into, Value value, std::vector<Access>* accesses) {
  if (value.number()) value.offset = narrowed(value.offset, into.size, false);
  if (into.kind == Operand::Kind::sum && into.base != no_register) set(into.base, value);
  if (into.kind != Operand::Kind::memory) return;
  const Value address = sum_of(into);
  if (accesses != nullptr) accesses->push_back({address, into.size, value});
  const auto slot = slot_of(address);
  if (!slot) return;
  std::erase_if(slots_, [&](const auto& known) {
    return known.first - *slot < into.size || *slot - known.first < sizeof(Address);
  });
  if (into.size == sizeof(Address) && slots_.size() < max_slots) slots_.emplace_back(*slot, value);
}

void MachineState::apply(const Instruction& instruction, std::vector<Access>* accesses,
                         Choice choice) {
  image_->charge(1);
  if (instruction.flow != Instruction::Flow::branch && instruction.spoils != 0) compared_.reset();
  std::uint64_t id = instruction.address;
  for (const Effect& effect : instruction.effects()) {
    id = combine(id, 1);
    const Value left = evaluate(effect.left, accesses);
    const Value right = evaluate(effect.right, accesses);
    if (effect.kind != Effect::Kind::move) compared_.reset();
    if (effect.kind == Effect::Kind::compare && left.number() && right.number())
      compared_ = {left.offset, narrowed(right.offset, effect.left.size, false)};
    const Value value = compute(effect.kind, left, right, id, choice);
    write(effect.into, value.origin == Value::Origin::unknown ? Value::produced_by(id) : value,
          accesses);
  }
  const Convention& convention = convention_of(image_->machine());
  const bool is_call = instruction.flow == Instruction::Flow::call;
  for (std::uint64_t spoiled = is_call ? convention.lost_in_call : instruction.spoils; spoiled != 0;
       spoiled &= spoiled - 1) {
    const auto number = static_cast<RegisterNumber>(std::countr_zero(spoiled));
    set(number, Value::produced_by(combine(instruction.address, 2U + number)));
  }
  if (is_call) set(convention.result, Value::produced_by(instruction.address));
  if (instruction.flow != Instruction::Flow::goes_on) compared_.reset();
}

std::optional<bool> MachineState::takes(const Instruction& branch) const {
  if (!compared_) return std::nullopt;
  const auto [left, right] = *compared_;
  switch (branch.test) {
    case Instruction::Test::equal: return left == right;
    case Instruction::Test::not_equal: return left != right;
    case Instruction::Test::above: return left > right;
    case Instruction::Test::not_above: return left <= right;
    case Instruction::Test::below: return left < right;
    case Instruction::Test::not_below: return left >= right;
    default: return std::nullopt;
  }
}

bool MachineState::merge(const MachineState& other) {
  bool has_changed = std::erase_if(slots_, [&other](const auto& slot) {
                       return std::ranges::find(other.slots_, slot) == other.slots_.end();
                     }) != 0;
  for (RegisterNumber number = 0; number < register_count; ++number) {
    Value& own = registers_.at(number);
    if (own.origin == Value::Origin::unknown || own == other[number]) continue;
    own = {};
    has_changed = true;
  }
  return has_changed;
}

void MachineState::identify_unknowns(Address place) {
  for (RegisterNumber number = 0; number < register_count; ++number) {
    if (registers_.at(number).origin == Value::Origin::unknown)
      set(number, Value::produced_by(combine(~place, number)));
  }
}

std::optional<Value> MachineState::locate(const Value& wanted) const {
  if (wanted.number()) return wanted;
  const auto in_register = [this](const Value& value) -> std::optional<Value> {
    for (RegisterNumber number = thread_pointer; number-- != 0;) {
      if (const auto distance = value.distance_from(registers_.at(number)))
        return Value::at_start(number).plus(*distance);
    }
    return std::nullopt;
  };
  if (const auto found = in_register(wanted)) return found;
  const auto stack_start = in_register(Value::at_start(convention_of(image_->machine()).stack));
  for (const auto& [slot, value] : slots_) {
    if (const auto distance = wanted.distance_from(value); distance && stack_start)
      return stack_start->plus(slot).read().plus(*distance);
  }
  return std::nullopt;
}

}  // namespace hookline
