#include "binary/code/getters.h"

#include <algorithm>
#include <map>

#include "binary/code/decoder.h"

namespace hookline {
namespace {

constexpr size_t longest_instruction = 15;
constexpr size_t steps_for_getter = 2000;
constexpr size_t steps_for_its_callee = 48;
constexpr unsigned most_visits = 8;

std::optional<Instruction> decode_at(const Image& image, Address address) {
  if (!image.offset_of_code(address)) return std::nullopt;
  return decode(image.machine(), image.bytes(address, longest_instruction), address);
}

class PathWalker {
 public:
  PathWalker(const Image& image, size_t steps) : image_{image}, steps_left_{steps} {}

  Summary walk(Address start, const MachineState& state, bool enters_calls) {
    paths_.emplace_back(start, state);
    while (!paths_.empty() && steps_left_ != 0) {
      auto [address, own_state] = std::move(paths_.back());
      paths_.pop_back();
      --steps_left_;
      const auto instruction =
          ++visits_[address] > most_visits ? std::nullopt : decode_at(image_, address);
      if (instruction) step(*instruction, std::move(own_state), enters_calls);
    }
    return std::move(summary_);
  }

  [[nodiscard]] bool is_whole() const { return paths_.empty() && !has_left_file_; }

 private:
  void step(const Instruction& instruction, MachineState state, bool enters_calls) {
    using enum Instruction::Flow;
    if (instruction.flow == returns) {
      if (std::ranges::count(summary_.returned, state.result()) == 0)
        summary_.returned.push_back(state.result());
    } else if (instruction.flow == jump || instruction.flow == branch) {
      const std::optional<bool> is_taken =
          instruction.flow == jump ? std::optional{true} : state.takes(instruction);
      const auto target = callee_of(image_, instruction, state).number();
      if (is_taken != false && target) paths_.emplace_back(*target, state);
      if (is_taken != true) paths_.emplace_back(instruction.next(), std::move(state));
      has_left_file_ = has_left_file_ || !target;
    } else if (instruction.flow == call) {
      take_call(instruction, state, enters_calls);
    } else if (instruction.flow == goes_on) {
      if (std::ranges::count(instruction.effects(), Effect::Kind::either, &Effect::kind) != 0) {
        paths_.emplace_back(instruction.next(), state)
            .second.apply(instruction, nullptr, MachineState::Choice::right);
      }
      state.apply(instruction, &summary_.accesses, MachineState::Choice::left);
      paths_.emplace_back(instruction.next(), std::move(state));
    }
  }

  void take_call(const Instruction& call, MachineState& state, bool enters_calls) {
    const Value callee = callee_of(image_, call, state);
    if (callee.origin == Value::Origin::imported &&
        image_.import_at(callee.id) == "__stack_chk_fail")
      return;
    std::vector<Value> results;
    if (const auto address = callee.number(); address && enters_calls) {
      PathWalker inner{image_, steps_for_its_callee};
      Summary done = inner.walk(*address, state, false);
      if (inner.is_whole()) {
        results = std::move(done.returned);
        std::ranges::copy(done.accesses, std::back_inserter(summary_.accesses));
      }
    }
    state.apply(call);
    if (results.empty()) results.push_back(state.result());
    for (const Value& result : results) {
      paths_.emplace_back(call.next(), state)
          .second.set(convention_of(image_.machine()).result, result);
    }
  }

  const Image& image_;
  size_t steps_left_;
  std::vector<std::pair<Address, MachineState>> paths_;
  std::map<Address, unsigned> visits_;
  Summary summary_;
  bool has_left_file_ = false;
};

}  // namespace

Summary summarise(const Image& image, Address function,
                  std::optional<std::uint64_t> first_argument) {
  MachineState state{image};
  if (first_argument)
    state.set(convention_of(image.machine()).arguments[0], Value::of_number(*first_argument));
  return PathWalker{image, steps_for_getter}.walk(function, state, true);
}

Value returned_field(const Image& image, Address function) {
  std::vector<Value> returned = summarise(image, function).returned;
  const std::vector<Value> all = returned;
  std::erase_if(returned, [&all](const Value& value) {
    return value.number() || std::ranges::any_of(all, [&value](const Value& other) {
             return other.source().value_or(Value{}).distance_from(value).has_value();
           });
  });
  if (returned.size() == 1) {
    if (const std::optional<Value> field = returned.front().source()) return *field;
  }
  throw NotFound{"its function at {:#x} does not simply return a field", function};
}

std::optional<std::uint64_t> returned_constant(const Image& image, Address function,
                                               std::optional<std::uint64_t> first_argument) {
  const std::vector<Value> returned = summarise(image, function, first_argument).returned;
  return returned.size() == 1 ? returned.front().number() : std::nullopt;
}

Value callee_of(const Image& image, const Instruction& call, const MachineState& before) {
  constexpr int longest_stub = 6;
  const Value target = before.evaluate(call.target);
  std::optional<Address> address = target.number();
  if (!address || !image.is_in_stub(*address)) return target;
  MachineState state{image};
  for (int done = 0; done < longest_stub; ++done) {
    const auto instruction = decode_at(image, *address);
    if (!instruction) break;
    if (instruction->flow == Instruction::Flow::jump) return state.evaluate(instruction->target);
    state.apply(*instruction);
    address = instruction->next();
  }
  return {};
}

}  // namespace hookline
