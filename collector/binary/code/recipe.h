// Writes a recipe: the steps by which a function probe works out its arguments (recipe_abi.h).
//
//   Recipe recipe;
//   const Term exception = recipe.get(spot.argument(0));
//   recipe.skip_if(exception == 0);
//   recipe.finish({recipe.read(exception + name_offset)});
//
// Each call adds steps. A Term stands for a value that those steps will have at the hit.
#pragma once

#include <hookline_bpf/python_abi.h>
#include <hookline_bpf/recipe_abi.h>

#include <array>
#include <bitset>
#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "binary/code/code_file.h"

namespace hookline {

// A word of the workspace plus a constant. The word is free again when its last Term is gone.
struct Term {
  std::shared_ptr<const std::uint8_t> word{};  // null for none
  std::uint64_t constant = 0;

  Term() = default;
  template <std::convertible_to<std::uint64_t> Number>
  Term(Number number) : constant{static_cast<std::uint64_t>(number)} {}

  Term operator+(std::uint64_t amount) const {
    Term sum = *this;
    sum.constant += amount;
    return sum;
  }
  Term operator-(std::uint64_t amount) const { return *this + (0 - amount); }
};

struct Predicate {
  hl_operation jump;
  Term left;
  Term right;
};

inline Predicate operator==(const Term& a, const Term& b) { return {HL_IF_EQUAL, a, b}; }
inline Predicate operator!=(const Term& a, const Term& b) { return {HL_IF_NOT_EQUAL, a, b}; }
// Without a sign.
inline Predicate operator<(const Term& a, const Term& b) { return {HL_IF_BELOW, a, b}; }
inline Predicate operator>=(const Term& a, const Term& b) { return {HL_IF_NOT_BELOW, a, b}; }

// The address of a label that cannot be read. It is a loss only where that label is wanted.
inline constexpr std::uint64_t unreadable_text = 1;

// The first eight bytes of a text, as Recipe::read gives them.
std::uint64_t word_of(std::string_view text);

class Recipe {
 public:
  struct Note {
    Term was_there;
    std::array<Term, HL_NOTE_WORDS> words;
  };

  Recipe() = default;
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;

  // Where something of the file is in the process.
  [[nodiscard]] Term in_file(Address address) const;
  // Where something that the file exports is. A program may have a copy of a library's variable.
  Term get_export(CodeFile& code, std::string_view name);
  // A value that starts at the probe. A constant is taken for an address in the file.
  Term get(const Value& value);
  // An argument of a USDT probe.
  Term get(const hl_argument& argument);
  // Like get, but the hit is no event if a pointer on the way is null, as it is early in a start.
  Term follow(const Value& value);
  // A hit at which that fails is a loss.
  Term read(const Term& address, std::uint8_t size = 8);

  Term now() { return compute(HL_GET_TIME, 0, 0); }
  Term add(const Term& a, const Term& b) { return compute(HL_ADD, a, b); }
  Term subtract(const Term& a, const Term& b) { return compute(HL_SUBTRACT, a, b); }
  Term multiply(const Term& a, const Term& b) { return compute(HL_MULTIPLY, a, b); }
  Term mask(const Term& a, const Term& bits) { return compute(HL_AND, a, bits); }
  Term shift_left(const Term& a, const Term& bits) { return compute(HL_SHIFT_LEFT, a, bits); }
  Term shift_right(const Term& a, const Term& bits) { return compute(HL_SHIFT_RIGHT, a, bits); }
  // A key that the table lacks gives 0.
  Term look_up(const Term& key, const std::map<std::uint64_t, std::uint64_t>& table);

  Term variable(const Term& first_value) { return add(0, first_value); }
  void assign(const Term& variable, const Term& value);
  void when(const Predicate& condition, const std::function<void()>& body);
  // The condition is worked out before each round. A hit that runs out of steps is a loss.
  void repeat_while(const std::function<Predicate()>& condition, const std::function<void()>& body);

  void keep_note(const Term& name, std::initializer_list<Term> words);
  Note take_note(const Term& name);
  // The same, but the note stays.
  Note read_note(const Term& name);

  // These end the recipe: with an event that has these arguments, with none, or with a loss.
  void finish(std::initializer_list<Term> arguments = {});
  void skip() { stop(HL_IS_NO_EVENT); }
  void skip_if(const Predicate& condition);
  void fail() { stop(HL_CANNOT_READ); }
  void fail_if(const Predicate& condition);

  // The rest is for the recipe of a stack (bpf/stacks.bpf.h). That gives its frames, the innermost
  // first. It then ends with finish if the stack is whole, and with a failure if it is cut short.
  // One that skips takes no stack.

  // An argument of the event, if the site has a recipe for those. Giving a frame overwrites them.
  Term event_argument(size_t number);
  // The number by which the thread knows itself.
  Term thread_id() { return compute(HL_GET_THREAD, 0, 0); }
  void give_address(const Term& address) { hand_over({address}, HL_GIVES_ADDRESS); }
  // Each text ends at a NUL, and may be null.
  void give_texts(const Term& scope, const Term& name, const Term& file, const Term& line) {
    hand_over({scope, name, file, line}, HL_GIVES_TEXTS);
  }
  // That frame, if it is not null, and all its callers.
  void give_python_frames(const Term& frame, const Term& code_type, const hl_python_layout& layout);
  // In the recipe of a lock's holder: since when it has kept this thread waiting. That comes after
  // any note, and before the frames, so that it is known even if they cannot be read.
  void give_start_of_wait(const Term& time);

  [[nodiscard]] const std::vector<hl_step>& steps() const { return steps_; }

 private:
  using TableEntries = std::span<const std::pair<std::uint64_t, std::uint64_t>>;

  Term fresh();
  Term as_word(const Term& term);
  Term compute(hl_operation operation, const Term& left, const Term& right);
  Term get(const Value& value, bool skips_null);
  size_t emit(hl_operation operation, std::uint8_t into, const Term& left, const Term& right);
  size_t jump_unless(const Predicate& condition);
  void land(size_t jump);
  void search(const Term& key, const Term& found, TableEntries entries, std::vector<size_t>& jumps);
  void stop(hl_outcome outcome);
  void hand_over(std::initializer_list<Term> results, hl_outcome outcome);

  std::shared_ptr<std::bitset<HL_RECIPE_WORDS>> in_use_ =
      std::make_shared<std::bitset<HL_RECIPE_WORDS>>();
  std::vector<hl_step> steps_;
};

}  // namespace hookline
