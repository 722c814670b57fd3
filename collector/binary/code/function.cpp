#include "binary/code/function.h"

#include <algorithm>

#include "binary/code/getters.h"

namespace hookline {
namespace {

constexpr Outline::Limits limits{.bytes = size_t{96} << 10U, .fragments = 16};
constexpr size_t max_blocks = 4096;
constexpr size_t work_of_copying_state = 16;
constexpr size_t max_calls = 2048;

using Flow = Instruction::Flow;

}  // namespace

Function::Function(const Image& image, Address entry, std::uint64_t size)
    : image_{image}, outline_{image, entry, size, limits, [this](const Instruction& each) {
                                instructions_.push_back(each);
                              }} {
  std::ranges::sort(instructions_, {}, &Instruction::address);
  find_blocks();
  follow_from_entry();
  settle_values();
}

Function::Function(const Image& image, Extent piece, std::span<const Address> jumped_to)
    : image_{image}, outline_{piece} {
  if (piece.end - piece.start > limits.bytes) throw TooLarge{piece.start};
  decode_extent(image, piece, [this](const Instruction& each) { instructions_.push_back(each); });
  for (const Address target : jumped_to) blocks_[target].is_jumped_to = true;
  find_blocks();
  settle_values();
}

const Instruction* Function::at(Address address) const {
  const auto found = std::ranges::lower_bound(instructions_, address, {}, &Instruction::address);
  return found == instructions_.end() || found->address != address ? nullptr : &*found;
}

bool Function::is_jumped_to(Address address) const {
  const auto block = blocks_.find(address);
  return block != blocks_.end() && block->second.is_jumped_to;
}

void Function::find_blocks() {
  blocks_[entry()].ways_in = 1;
  for (const Instruction& instruction : instructions_) {
    const std::optional<Address> target = instruction.destination();
    if (!target || !contains(*target)) continue;
    if (at(*target) == nullptr)
      throw NotFound{"its jump at {:#x} leads into an instruction", instruction.address};
    ++blocks_[*target].ways_in;
    blocks_[*target].is_jumped_to = true;
  }
  std::optional<Address> reached;  // by falling through
  for (const Instruction& instruction : instructions_) {
    const auto block = blocks_.find(instruction.address);
    if (block != blocks_.end()) {
      if (reached == instruction.address) ++block->second.ways_in;
    } else if (reached != instruction.address) {
      if (instruction.is_padding) continue;
      blocks_[instruction.address] = {.ways_in = 2, .is_jumped_to = true};
      orphans_.push_back(instruction.address);
    }
    reached = instruction.may_fall_through() ? std::optional{instruction.next()} : std::nullopt;
  }
  if (blocks_.size() > max_blocks) throw TooLarge{entry()};
  image_.charge_memory(instructions_.capacity() * sizeof(Instruction) +
                       blocks_.size() * (sizeof(Block) + MachineState::most_bytes_of_stack));
}

void Function::follow_from_entry() {
  std::vector<Address> pending;
  pass_on(MachineState{image_}, entry(), pending);
  while (!pending.empty()) {
    const auto lowest = std::ranges::min_element(pending);
    const Address next = *lowest;
    pending.erase(lowest);
    follow_block(next, pending);
  }
}

// A block that was not reached, as when only an exception leads to it, passes nothing on. That
// would blur the values on the usual paths.
void Function::settle_values() {
  for (auto& [start, block] : blocks_) {
    if (!block.state) block.state = MachineState::with_nothing_known(image_);
    block.state->identify_unknowns(start);
  }
}

void Function::pass_on(const MachineState& state, Address start, std::vector<Address>& pending) {
  Block& block = blocks_.at(start);
  if (block.state && block.ways_in > 1) {
    if (!block.state->merge(state)) return;
  } else if (std::exchange(block.state, state) == state) {
    return;
  }
  if (std::ranges::count(pending, start) == 0) pending.push_back(start);
}

void Function::follow_block(Address start, std::vector<Address>& pending) {
  MachineState state = blocks_.at(start).state.value();
  state.identify_unknowns(start);
  for (const Instruction* instruction = at(start); instruction != nullptr;
       instruction = at(instruction->next())) {
    if (instruction->address != start && blocks_.contains(instruction->address))
      return pass_on(state, instruction->address, pending);
    const std::optional<Address> target = instruction->destination();
    if (target && contains(*target)) pass_on(state, *target, pending);
    if (!target && instruction->flow == Flow::jump && !leaves(*instruction, state)) {
      image_.charge(orphans_.size());
      for (const Address orphan : orphans_) pass_on(state, orphan, pending);
    }
    if (!instruction->may_fall_through()) return;
    state.apply(*instruction);
  }
}

// A jump through a register leaves the function if the frame is gone and no table is in sight.
bool Function::leaves(const Instruction& jump, const MachineState& before) const {
  if (const std::optional<Address> target = jump.destination()) return !contains(*target);
  const Value target = before.evaluate(jump.target);
  if (target.origin == Value::Origin::imported) return true;
  if (target.number()) return !contains(target.offset);
  return orphans_.empty() && before.stack() == MachineState{image_}.stack();
}

void Function::visit(const std::function<void(const Visit&)>& visitor) const {
  std::optional<MachineState> state;
  std::vector<Access> accesses;
  for (const Instruction& instruction : instructions_) {
    if (const auto block = blocks_.find(instruction.address); block != blocks_.end())
      state = block->second.state;
    if (!state) continue;
    const MachineState before = *state;
    accesses.clear();
    state->apply(instruction, &accesses);
    visitor({instruction, before, accesses});
    if (!instruction.may_fall_through()) state.reset();
  }
}

MachineState Function::state_before(Address address) const {
  const auto block = blocks_.upper_bound(address);
  if (at(address) == nullptr || block == blocks_.begin())
    throw NotFound{"no instruction starts at {:#x}", address};
  const auto& [start, known] = *std::prev(block);
  MachineState state = known.state.value();
  for (const Instruction* each = at(start); each->address != address; ++each) state.apply(*each);
  return state;
}

std::vector<Call> Function::calls() const {
  std::vector<Call> found;
  visit([&](const Visit& visit) {
    const Flow flow = visit.instruction.flow;
    if (flow == Flow::call || (flow == Flow::jump && leaves(visit.instruction, visit.state))) {
      if (found.size() == max_calls) throw TooLarge{entry()};
      image_.charge(work_of_copying_state);
      found.push_back({visit.instruction.address, callee_of(image_, visit.instruction, visit.state),
                       visit.state, flow == Flow::jump});
    }
  });
  return found;
}

std::vector<Address> Function::exits() const {
  std::vector<Address> found;
  const Value stack_at_entry = MachineState{image_}.stack();
  visit([&](const Visit& visit) {
    const Instruction& instruction = visit.instruction;
    const bool is_jump = instruction.flow == Flow::jump || instruction.flow == Flow::branch;
    const bool goes_out = is_jump && leaves(instruction, visit.state);
    if (instruction.flow == Flow::returns || (goes_out && instruction.flow == Flow::jump)) {
      found.push_back(instruction.address);
    } else if (goes_out ||
               (is_jump && !instruction.destination() && visit.state.stack() == stack_at_entry)) {
      throw NotFound{"its jump at {:#x} may or may not leave the function", instruction.address};
    }
  });
  if (found.empty()) throw NotFound{"its function at {:#x} never returns", entry()};
  return found;
}

}  // namespace hookline
