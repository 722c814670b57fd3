#include "binary/code/frame_rules.h"

#include <vector>

#include "binary/code/frames.h"

namespace hookline {
namespace {

// Takes numbers from the front of some bytes. Past their end it gives zeros.
class RuleReader {
 public:
  explicit RuleReader(std::string_view bytes) : rest_{bytes} {}

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }

  std::string_view take(std::uint64_t size) {
    has_failed_ = has_failed_ || size > rest_.size();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::uint64_t fixed(size_t size) { return record_as<std::uint64_t>(take(size)); }

  // Seven bits to a byte, the lowest first.
  std::uint64_t varying(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
      const std::uint64_t byte = fixed(1);
      value |= (byte & 0x7fU) << shift;
      if (byte >= 0x80) continue;
      return is_signed && byte >= 0x40 ? value | UINT64_MAX << (shift + 7) : value;
    }
    has_failed_ = true;
    return 0;
  }

 private:
  std::string_view rest_;
  bool has_failed_ = false;
};

// DWARF's call frame instructions. The first three have an operand in their low six bits.
enum FrameOperation : std::uint8_t {
  cfa_advance = 0x40,
  cfa_offset = 0x80,
  cfa_restore = 0xc0,
  cfa_nop = 0,
  cfa_advance_1 = 2,
  cfa_advance_2,
  cfa_advance_4,
  cfa_offset_extended,
  cfa_restore_extended,
  cfa_undefined,
  cfa_same_value,
  cfa_register,
  cfa_remember_state,
  cfa_restore_state,
  cfa_define,
  cfa_define_register,
  cfa_define_offset,
  cfa_define_expression,
  cfa_expression,
  cfa_offset_signed,
  cfa_define_signed,
  cfa_define_offset_signed,
  cfa_toggle_signed_return = 0x2d,
  cfa_arguments_size
};

class RuleMachine {
 public:
  RuleMachine(const FrameProgram& program, Machine machine, std::uint64_t distance)
      : program_{program}, is_x86_{machine == Machine::x86_64}, distance_left_{distance} {}

  std::optional<FrameRule> run() {
    if (!run(program_.common_rules)) return std::nullopt;
    initial_ = state_;
    if (!run(program_.own_rules)) return std::nullopt;
    if (state_.has_odd_place) state_.rule.base = FrameRule::Base::other;
    return state_.rule;
  }

 private:
  struct State {
    FrameRule rule;
    bool has_odd_place = false;  // one of the two values is where no FrameRule can say
  };

  bool run(std::string_view rules) {
    RuleReader reader{rules};
    while (!has_arrived_ && !reader.rest().empty()) {
      if (!step(reader) || reader.has_failed()) return false;
    }
    return true;
  }

  // These take DWARF's numbers of registers.
  std::optional<std::int64_t>* place_of(FrameRule& rule, std::uint64_t number) const {
    if (number == (is_x86_ ? 6U : 29U)) return &rule.frame_pointer;
    return number == (is_x86_ ? 16U : 30U) ? &rule.return_address : nullptr;
  }
  void set_base(std::uint64_t number) {
    using enum FrameRule::Base;
    state_.rule.base = number == (is_x86_ ? 7U : 31U)   ? stack_pointer
                       : number == (is_x86_ ? 6U : 29U) ? frame_pointer
                                                        : other;
  }
  void save(std::uint64_t number, std::optional<std::int64_t> offset) {
    if (auto* place = place_of(state_.rule, number)) *place = offset;
  }
  void restore(std::uint64_t number) {
    if (const auto* place = place_of(initial_.rule, number)) save(number, *place);
  }
  void lose(std::uint64_t number) {
    if (place_of(state_.rule, number) != nullptr) state_.has_odd_place = true;
  }

  [[nodiscard]] std::int64_t scaled(std::uint64_t factored) const {
    return static_cast<std::int64_t>(factored * static_cast<std::uint64_t>(program_.data_factor));
  }
  void advance(std::uint64_t factored) {
    const std::uint64_t bytes = factored * program_.code_factor;
    has_arrived_ = bytes > distance_left_;
    distance_left_ -= bytes;
  }

  // Returns false for an instruction that it does not know.
  bool step(RuleReader& reader) {
    constexpr size_t most_remembered = 64;
    const auto first = static_cast<std::uint8_t>(reader.fixed(1));
    const std::uint8_t small = first & 0x3fU;
    const unsigned operation = first >= cfa_advance ? first - small : first;
    const auto number = [&reader] { return reader.varying(); };
    switch (operation) {
      case cfa_nop:
      case cfa_toggle_signed_return: break;
      case cfa_arguments_size: number(); break;
      case cfa_advance: advance(small); break;
      case cfa_advance_1: advance(reader.fixed(1)); break;
      case cfa_advance_2: advance(reader.fixed(2)); break;
      case cfa_advance_4: advance(reader.fixed(4)); break;
      case cfa_offset: save(small, scaled(number())); break;
      case cfa_offset_extended:
      case cfa_offset_signed: {
        const std::uint64_t saved = number();
        save(saved, scaled(reader.varying(operation == cfa_offset_signed)));
        break;
      }
      case cfa_restore: restore(small); break;
      case cfa_restore_extended: restore(number()); break;
      case cfa_same_value: save(number(), std::nullopt); break;
      case cfa_undefined: lose(number()); break;
      case cfa_register:
        lose(number());
        number();
        break;
      case cfa_expression:
        lose(number());
        reader.take(number());
        break;
      case cfa_remember_state:
        remembered_.push_back(state_);
        return remembered_.size() <= most_remembered;
      case cfa_restore_state:
        if (remembered_.empty()) return false;
        state_ = remembered_.back();
        remembered_.pop_back();
        break;
      case cfa_define: set_base(number()); [[fallthrough]];
      case cfa_define_offset: state_.rule.top = static_cast<std::int64_t>(number()); break;
      case cfa_define_signed: set_base(number()); [[fallthrough]];
      case cfa_define_offset_signed: state_.rule.top = scaled(reader.varying(true)); break;
      case cfa_define_register: set_base(number()); break;
      case cfa_define_expression:
        state_.rule.base = FrameRule::Base::other;
        reader.take(number());
        break;
      default: return false;
    }
    return true;
  }

  const FrameProgram& program_;
  bool is_x86_;
  std::uint64_t distance_left_;
  bool has_arrived_ = false;
  State state_;
  State initial_;
  std::vector<State> remembered_;
};

// What follows the length of an entry of the table.
std::string read_frame_entry(const Image& image, Address entry) {
  constexpr std::uint32_t most_bytes = 1 << 20;
  return image.bytes(entry + 4, std::min(image.number<std::uint32_t>(entry), most_bytes));
}

}  // namespace

// On arm64 the top is mostly given from the stack pointer, also where there is such a record.
bool FrameRule::has_frame_record(Machine machine) const {
  if (base == Base::other || !frame_pointer || !return_address) return false;
  if (machine == Machine::x86_64)
    return base == Base::frame_pointer && top == 16 && frame_pointer == -16;
  return *frame_pointer < 0 && *frame_pointer + 8 == *return_address;
}

std::optional<FrameRule> run_frame_program(const FrameProgram& program, Machine machine,
                                           std::uint64_t distance) {
  return RuleMachine{program, machine, distance}.run();
}

std::optional<FrameRule> find_frame_rule(const Image& image, Address address) {
  const std::optional<Fragment> fragment = find_fragment(image, address);
  if (!fragment) return std::nullopt;
  const std::string own_entry = read_frame_entry(image, fragment->description);
  RuleReader own{own_entry};
  const std::string common_entry =
      read_frame_entry(image, fragment->description + 4 - own.fixed(4));
  own.take(8);  // the function's start and size
  own.take(own.varying());

  RuleReader common{common_entry};
  common.take(5);  // its mark and its version
  // These letters name the further data that both entries have. With z, each gives their size.
  if (!common.take(common.rest().find('\0') + 1).starts_with('z')) return std::nullopt;
  FrameProgram program;
  program.code_factor = common.varying();
  program.data_factor = static_cast<std::int64_t>(common.varying(true));
  common.varying();  // the register of the return address
  common.take(common.varying());
  if (own.has_failed() || common.has_failed()) return std::nullopt;
  program.common_rules = common.rest();
  program.own_rules = own.rest();
  return run_frame_program(program, image.machine(), address - fragment->extent.start);
}

}  // namespace hookline
