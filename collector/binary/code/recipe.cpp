#include "binary/code/recipe.h"

#include <bit>

namespace hookline {
namespace {

constexpr size_t max_steps_of_one = 2048;

Term term_of(std::uint8_t word) {
  Term term;
  term.word = std::make_shared<const std::uint8_t>(word);
  return term;
}

std::uint8_t word_in(const Term& term) {
  return term.word ? *term.word : std::uint8_t{HL_ZERO_WORD};
}

hl_operation opposite_of(hl_operation jump) {
  switch (jump) {
    case HL_IF_EQUAL: return HL_IF_NOT_EQUAL;
    case HL_IF_NOT_EQUAL: return HL_IF_EQUAL;
    case HL_IF_BELOW: return HL_IF_NOT_BELOW;
    default: return HL_IF_BELOW;
  }
}

}  // namespace

std::uint64_t word_of(std::string_view text) { return record_as<std::uint64_t>(text); }

Term Recipe::fresh() {
  std::uint8_t word = HL_FIRST_FREE_WORD;
  while (word < HL_RECIPE_WORDS && in_use_->test(word)) ++word;
  if (word == HL_RECIPE_WORDS) throw NotFound{"its probe needs too many values at once"};
  in_use_->set(word);
  Term term;
  term.word = {new std::uint8_t{word}, [in_use = in_use_](const std::uint8_t* own) {
                 in_use->reset(*own);
                 delete own;
               }};
  return term;
}

// Only a step's right operand has a constant.
Term Recipe::as_word(const Term& term) { return term.constant == 0 ? term : variable(term); }

size_t Recipe::emit(hl_operation operation, std::uint8_t into, const Term& left,
                    const Term& right) {
  const Term own_left = as_word(left);
  if (steps_.size() == max_steps_of_one) throw NotFound{"its probe needs too many steps"};
  steps_.push_back({static_cast<__s64>(right.constant), 0, static_cast<__u8>(operation), into,
                    word_in(own_left), word_in(right), 0, 0});
  return steps_.size() - 1;
}

Term Recipe::compute(hl_operation operation, const Term& left, const Term& right) {
  Term result = fresh();
  emit(operation, *result.word, left, right);
  return result;
}

Term Recipe::in_file(Address address) const { return term_of(HL_SHIFT_WORD) + address; }

Term Recipe::get_export(CodeFile& code, std::string_view name) {
  const Address address = code.symbols().exported(name);
  const std::vector<Address> slots = code.image().find_slots_with(address);
  return slots.empty() ? in_file(address) : read(in_file(slots.front()));
}

Term Recipe::read(const Term& address, std::uint8_t size) {
  Term content = compute(HL_READ, 0, address);
  steps_.back().size = size;
  return content;
}

Term Recipe::get(const Value& value) { return get(value, false); }
Term Recipe::follow(const Value& value) { return get(value, true); }

Term Recipe::get(const Value& value, bool skips_null) {
  if (value.origin != Value::Origin::zero &&
      (value.origin != Value::Origin::start || value.id >= thread_pointer))
    throw NotFound{"a value that its probe needs is out of reach"};
  Term term =
      value.origin == Value::Origin::zero ? in_file(0) : compute(HL_GET_REGISTER, 0, value.id);
  for (const Value::Read& step : value.reads()) {
    term = read(term + step.offset, step.size);
    if (skips_null) skip_if(term == 0);
  }
  return term + value.offset;
}

Term Recipe::get(const hl_argument& argument) {
  if (argument.place == HL_CONSTANT) return argument.constant;
  Term term = compute(HL_GET_REGISTER, 0, argument.base) + static_cast<__u64>(argument.constant);
  if (argument.place == HL_MEMORY) {
    if (argument.scale != 0)
      term = add(term, multiply(compute(HL_GET_REGISTER, 0, argument.index), argument.scale));
    return read(term, argument.size);
  }
  if (argument.high_byte != 0) term = shift_right(term, 8);
  return argument.size == 8 ? term : mask(term, (std::uint64_t{1} << (8U * argument.size)) - 1);
}

void Recipe::assign(const Term& variable, const Term& value) {
  emit(HL_ADD, word_in(variable), 0, value);
}

size_t Recipe::jump_unless(const Predicate& condition) {
  return emit(opposite_of(condition.jump), 0, condition.left, condition.right);
}

void Recipe::land(size_t jump) { steps_.at(jump).target = static_cast<__u16>(steps_.size()); }

void Recipe::when(const Predicate& condition, const std::function<void()>& body) {
  const size_t jump = jump_unless(condition);
  body();
  land(jump);
}

void Recipe::repeat_while(const std::function<Predicate()>& condition,
                          const std::function<void()>& body) {
  const auto start = static_cast<__u16>(steps_.size());
  when(condition(), [&] {
    body();
    const size_t back = emit(HL_IF_EQUAL, 0, 0, 0);
    steps_.at(back).target = start;
  });
}

void Recipe::search(const Term& key, const Term& found, TableEntries entries,
                    std::vector<size_t>& jumps) {
  if (entries.size() > 4) {
    const size_t half = entries.size() / 2;
    when(key < entries[half].first, [&] { search(key, found, entries.first(half), jumps); });
    return search(key, found, entries.subspan(half), jumps);
  }
  for (const auto& [own_key, value] : entries) {
    assign(found, value);
    jumps.push_back(emit(HL_IF_EQUAL, 0, key, own_key));
  }
  assign(found, 0);
  jumps.push_back(emit(HL_IF_EQUAL, 0, 0, 0));
}

Term Recipe::look_up(const Term& key, const std::map<std::uint64_t, std::uint64_t>& table) {
  const std::vector<std::pair<std::uint64_t, std::uint64_t>> entries{table.begin(), table.end()};
  Term found = fresh();
  std::vector<size_t> jumps;
  search(as_word(key), found, entries, jumps);
  for (const size_t jump : jumps) land(jump);
  return found;
}

void Recipe::keep_note(const Term& name, std::initializer_list<Term> words) {
  std::uint8_t next = HL_NOTE_WORD;
  for (const Term& word : words) emit(HL_ADD, next++, 0, word);
  emit(HL_KEEP_NOTE, 0, 0, name);
}

Recipe::Note Recipe::take_note(const Term& name) {
  Note note{compute(HL_TAKE_NOTE, 0, name), {}};
  std::uint8_t next = HL_NOTE_WORD;
  for (Term& word : note.words) word = variable(term_of(next++));
  return note;
}

Recipe::Note Recipe::read_note(const Term& name) {
  Note note = take_note(name);
  when(note.was_there != 0, [&] { emit(HL_KEEP_NOTE, 0, 0, name); });
  return note;
}

void Recipe::stop(hl_outcome outcome) { emit(HL_STOP, 0, 0, int{outcome}); }

void Recipe::hand_over(std::initializer_list<Term> results, hl_outcome outcome) {
  std::uint8_t next = 0;
  for (const Term& result : results) emit(HL_ADD, next++, 0, result);
  stop(outcome);
}

void Recipe::finish(std::initializer_list<Term> arguments) { hand_over(arguments, HL_IS_EVENT); }

Term Recipe::event_argument(size_t number) {
  return variable(term_of(static_cast<std::uint8_t>(number)));
}

void Recipe::give_python_frames(const Term& frame, const Term& code_type,
                                const hl_python_layout& layout) {
  const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(layout);
  hand_over({frame, code_type, words[0], words[1]}, HL_GIVES_PYTHON_FRAMES);
}

void Recipe::give_start_of_wait(const Term& time) { emit(HL_ADD, HL_WAIT_WORD, 0, time); }

void Recipe::skip_if(const Predicate& condition) {
  when(condition, [this] { skip(); });
}

void Recipe::fail_if(const Predicate& condition) {
  when(condition, [this] { fail(); });
}

}  // namespace hookline
