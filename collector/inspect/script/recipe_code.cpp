#include "inspect/script/recipe_code.h"

#include <fmt/format.h>
#include <hookline/layout.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace hookline::bpftrace {
namespace {

// A loop gets as many rounds as fit in this many steps, within the two limits.
constexpr size_t unrolled_steps = 320;
constexpr size_t min_rounds = 4;
constexpr size_t max_rounds = 64;
constexpr size_t max_loop_depth = 2;

std::string name_of_word(size_t word) {
  if (word < HL_RECIPE_RESULTS) return argument_variable(word);
  return word == HL_SHIFT_WORD ? "$shift" : fmt::format("$w{}", word);
}

// Whether the loop at that depth wants another round.
std::string name_of_flag(size_t depth) { return fmt::format("$again{}", depth); }

bool is_jump(const hl_step& step) {
  return step.operation >= HL_IF_EQUAL && step.operation <= HL_IF_NOT_BELOW;
}

bool always_jumps(const hl_step& step) {
  return step.operation == HL_IF_EQUAL && step.left == step.right && step.constant == 0;
}

std::string_view sign_of(std::uint8_t operation) {
  switch (operation) {
    case HL_ADD: return "+";
    case HL_SUBTRACT: return "-";
    case HL_MULTIPLY: return "*";
    case HL_AND: return "&";
    case HL_SHIFT_LEFT: return "<<";
    case HL_SHIFT_RIGHT: return ">>";
    // The steps after a jump run if its comparison fails.
    case HL_IF_EQUAL: return "!=";
    case HL_IF_NOT_EQUAL: return "==";
    case HL_IF_BELOW: return ">=";
    default: return "<";
  }
}

[[noreturn]] void refuse_shape() {
  throw Error{"its probe has a jump that bpftrace cannot express"};
}

class Translator {
 public:
  Translator(std::span<const hl_step> steps, const RecipeSetting& setting)
      : steps_{steps}, setting_{setting} {}

  RecipeCode translate() {
    Lines body = write({0, steps_.size(), steps_.size()});
    if (!body.empty() && body.back() == "return;") body.pop_back();
    for (size_t result = 0; result < HL_RECIPE_RESULTS; ++result) {
      if (mentions(setting_.on_event, name_of_word(result))) words_.insert(result);
    }
    // A variable has the type of its first value.
    for (const size_t word : words_) {
      code_.lines.push_back(fmt::format("{} = {};", name_of_word(word),
                                        word == HL_SHIFT_WORD
                                            ? plus(read_instruction_pointer(), 0 - setting_.address)
                                            : "(uint64)0"));
    }
    append(code_.lines, body);
    return code_;
  }

 private:
  struct Stretch {
    size_t begin;
    size_t end;
    size_t next;  // the step that runs after the stretch's statements
  };

  std::string word(size_t number) {
    if (number == HL_ZERO_WORD) return "(uint64)0";
    words_.insert(number);
    return name_of_word(number);
  }

  std::string operand(const hl_step& step) {
    const auto constant = static_cast<std::uint64_t>(step.constant);
    return step.right == HL_ZERO_WORD ? number_literal(constant) : plus(word(step.right), constant);
  }

  std::string binary(const hl_step& step) {
    std::string right = operand(step);
    if (step.operation == HL_ADD && step.left == HL_ZERO_WORD) return right;
    if (step.right != HL_ZERO_WORD && step.constant != 0) right = fmt::format("({})", right);
    if (step.operation == HL_SHIFT_LEFT || step.operation == HL_SHIFT_RIGHT) {
      right = step.right == HL_ZERO_WORD
                  ? number_literal(static_cast<std::uint64_t>(step.constant) & 63U)
                  : fmt::format("({} & 63)", right);
    }
    return fmt::format("{} {} {}", word(step.left), sign_of(step.operation), right);
  }

  Lines lose() {
    code_.can_lose = true;
    return {setting_.on_loss, "return;"};
  }

  Lines write_stop(const hl_step& step) {
    if (step.constant == HL_IS_NO_EVENT) return {"return;"};
    if (step.constant != HL_IS_EVENT) return lose();
    Lines lines = setting_.on_event;
    lines.emplace_back("return;");
    return lines;
  }

  // The first element of a note tells it from one that is missing.
  Lines write_note(const hl_step& step) {
    code_.has_notes = true;
    const std::string entry = fmt::format("@{}[tid, {}]", notes_map, operand(step));
    Lines words;
    for (size_t number = 0; number < HL_NOTE_WORDS; ++number)
      words.push_back(word(HL_NOTE_WORD + number));
    if (step.operation == HL_KEEP_NOTE)
      return {fmt::format("{} = ((uint64)1, {});", entry, fmt::join(words, ", "))};
    Lines lines{fmt::format("$note = {};", entry),
                fmt::format("if ($note.0 != 0) {{ delete({}); }}", entry),
                fmt::format("{} = $note.0;", word(step.into))};
    for (size_t number = 0; number < words.size(); ++number)
      lines.push_back(fmt::format("{} = $note.{};", words[number], number + 1));
    return lines;
  }

  Lines write_step(const hl_step& step) {
    std::string value;
    switch (step.operation) {
      case HL_STOP: return write_stop(step);
      case HL_KEEP_NOTE:
      case HL_TAKE_NOTE: return write_note(step);
      case HL_GET_REGISTER:
        value = setting_.read_register(static_cast<size_t>(step.constant));
        break;
      case HL_GET_TIME: value = "nsecs"; break;
      case HL_READ:
        value = fmt::format("{}*uptr((uint{} *)({}))", step.size == 8 ? "" : "(uint64)",
                            8 * step.size, operand(step));
        break;
      default: value = binary(step);
    }
    return {fmt::format("{} = {};", word(step.into), value)};
  }

  [[nodiscard]] bool jumps_back(size_t at) const {
    return is_jump(steps_[at]) && steps_[at].target <= at;
  }

  // The step after the loop that starts the stretch, or 0 if none does.
  [[nodiscard]] size_t end_of_loop(const Stretch& stretch) const {
    for (size_t at = stretch.end; at-- > stretch.begin;) {
      const bool is_open = !loops_.empty() && loops_.back() == at;
      if (!is_open && jumps_back(at) && steps_[at].target == stretch.begin) return at + 1;
    }
    return 0;
  }

  Lines write_loop(size_t begin, size_t end) {
    if (loops_.size() == max_loop_depth) throw Error{"its probe has too many loops for bpftrace"};
    size_t rounds = unrolled_steps / (end - begin) / (loops_.empty() ? 1 : min_rounds);
    for (size_t at = begin; at + 1 < end; ++at) rounds = jumps_back(at) ? 0 : rounds;
    loops_.push_back(end - 1);
    const std::string again = name_of_flag(loops_.size());
    Lines round{again + " = 0;"};
    append(round, write({begin, end, end}));
    loops_.pop_back();

    Lines lines{again + " = 1;"};
    append(lines, braced(fmt::format("unroll({})", std::clamp(rounds, min_rounds, max_rounds)),
                         guarded(again, round)));
    append(lines, guarded(again, lose()));
    return lines;
  }

  // Of the jump that starts the stretch. Moves its begin past the steps that are written.
  Lines write_branch(Stretch& stretch) {
    const hl_step& jump = steps_[stretch.begin++];
    const Stretch rest = stretch;
    const std::string condition = binary(jump);
    size_t farthest = jump.target;
    const size_t end = std::min<size_t>(jump.target, rest.end);
    for (size_t at = rest.begin; at < end; ++at) {
      if (is_jump(steps_[at])) farthest = std::max<size_t>(farthest, steps_[at].target);
    }
    // The statements can lead only to a step of this stretch, or to the one that follows it.
    if (farthest >= stretch.end && farthest != stretch.next) refuse_shape();
    stretch.begin = std::min(farthest, stretch.end);
    Lines lines = guarded(condition, write({rest.begin, end, farthest}));
    if (farthest == jump.target) return lines;

    // The first branch jumps over what follows it, which is therefore the other branch.
    lines.pop_back();
    append(lines, braced("} else", write({end, stretch.begin, farthest})));
    return lines;
  }

  Lines write(Stretch stretch) {
    // It must not run on into a step that its statements do not lead to.
    if (stretch.end != stretch.next && stretch.begin < stretch.end &&
        steps_[stretch.end - 1].operation != HL_STOP && !always_jumps(steps_[stretch.end - 1]))
      refuse_shape();
    Lines lines;
    while (stretch.begin < stretch.end) {
      const size_t at = stretch.begin;
      const hl_step& step = steps_[at];
      if (const size_t end = end_of_loop(stretch); end != 0) {
        append(lines, write_loop(at, end));
        stretch.begin = end;
      } else if (jumps_back(at)) {
        if (loops_.empty() || loops_.back() != at || !always_jumps(step)) refuse_shape();
        lines.push_back(name_of_flag(loops_.size()) + " = 1;");
        break;
      } else if (always_jumps(step) && step.target == stretch.next) {
        break;
      } else if (is_jump(step)) {
        append(lines, write_branch(stretch));
      } else {
        append(lines, write_step(step));
        if (step.operation == HL_STOP) break;
        ++stretch.begin;
      }
    }
    return lines;
  }

  std::span<const hl_step> steps_;
  const RecipeSetting& setting_;
  RecipeCode code_;
  std::set<size_t> words_;
  std::vector<size_t> loops_;  // the last step of each loop that is being written
};

}  // namespace

RecipeCode translate_recipe(std::span<const hl_step> steps, const RecipeSetting& setting) {
  return Translator{steps, setting}.translate();
}

std::string declare_notes() {
  return fmt::format("@{}[0, 0] = ({});", notes_map,
                     fmt::join(Lines(1 + HL_NOTE_WORDS, "(uint64)0"), ", "));
}

Names variable_names() {
  Names names;
  const auto reserve = [&names](const std::string& variable) { names.claim(variable.substr(1)); };
  for (size_t number = 0; number < HOOKLINE_MAX_ARGUMENTS; ++number)
    reserve(argument_variable(number));
  for (size_t word = HL_RECIPE_RESULTS; word < HL_RECIPE_WORDS; ++word) reserve(name_of_word(word));
  for (size_t depth = 1; depth <= max_loop_depth; ++depth) reserve(name_of_flag(depth));
  reserve("$note");
  return names;
}

}  // namespace hookline::bpftrace
