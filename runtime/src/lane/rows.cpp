#include "rows.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>

#include "../modules.h"

namespace hookline::lane {
namespace {

// These three count the rows of one hook on one thread.
constexpr uint32_t max_rows = 100'000;
constexpr uint32_t essential_rows =
    16;  // of a hook that is not hot, such as a runtime's collectors
// A hook with more has flooded the lane by itself, and would flood the kernel's table too.
constexpr uint32_t rows_worth_a_trap = 4'096;

// The hash of labels is odd, and an octave's number is small.
constexpr uint64_t overflow_key = 0;
constexpr uint64_t fixed_key = 100;

struct Fixed : Entry {
  FixedRecord* record;
};

uint64_t mix(uint64_t hash, uint64_t word) {
  const __uint128_t product = static_cast<__uint128_t>(hash ^ word) * 0xd6e8feb86659fd93;
  return static_cast<uint64_t>(product >> 64U) ^ static_cast<uint64_t>(product);
}

// Nothing for a number. One byte past the limit says that the text goes on.
std::optional<std::string_view> text_of(const Field& field, const uint64_t* words) {
  const auto* text = reinterpret_cast<const char*>(words[field.word]);
  if (field.type == HOOKLINE_TYPE_STRING)
    return std::string_view{text,
                            text != nullptr ? std::min(words[field.word + 1], max_text + 1) : 0};
  if (field.type != HOOKLINE_TYPE_C_STRING && field.type != HOOKLINE_TYPE_SYMBOL)
    return std::nullopt;
  return std::string_view{text, text != nullptr ? strnlen(text, max_text + 1) : 0};
}

uint64_t hash_text(uint64_t hash, std::string_view text) {
  hash = mix(hash, text.size());
  text = text.substr(0, max_text);
  uint64_t word = 0;
  for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    hash = mix(hash, word);
  }
  word = 0;
  for (const char letter : text) word = word << 8U | static_cast<unsigned char>(letter);
  return mix(hash, word);
}

template <typename Visitor>
void for_each_label(const Hook& hook, int part, const uint64_t* words, Visitor visit) {
  for (const Field& field : std::span{hook.fields.data(), hook.field_count}) {
    if (field.is_label && field.part == part) visit(text_of(field, words), words[field.word]);
  }
}

size_t words_for(const std::optional<std::string_view>& text) {
  return 1 + (text ? (std::min(text->size(), max_text) + 7) / 8 : 0);
}

__attribute__((noinline)) Row* make_row(Thread& thread, Hook& hook, const Row* begin, uint64_t key,
                                        const uint64_t* words) {
  const bool is_essential = hook.rows < (hook.is_hot ? 1 : essential_rows);
  if (hook.rows == max_rows ||
      (!is_essential && !has_room_for(hook.is_hot ? Need::hot_row : Need::row)))
    return nullptr;
  const int part = begin != nullptr ? HOOKLINE_PART_END : HOOKLINE_PART_MAIN;
  size_t size = hook.amount_count;
  for_each_label(hook, part, words,
                 [&size](const auto& text, uint64_t) { size += words_for(text); });
  Row* row = begin != nullptr ? thread.make<Row>(begin, key, Kind::end_row, begin->record, 8 * size)
                              : thread.make<Row>(&hook, key, Kind::row, hook.record, 8 * size);
  if (row == nullptr) return nullptr;
  row->details = hook.is_hot ? Need::hot_detail : is_essential ? Need::essential : Need::detail;
  uint64_t* at = row->sums() + hook.amount_count;
  const uint64_t* const end = row->sums() + size;
  for_each_label(hook, part, words, [&](const auto& text, uint64_t number) {
    if (at + words_for(text) > end) return;  // another thread has changed the text
    *at = text ? text->size() : number;
    if (text) text->copy(reinterpret_cast<char*>(at + 1), max_text);
    at += words_for(text);
  });
  thread.publish();
  ++hook.rows;
  return row;
}

Row* overflow_row(Thread& thread, Hook& hook) {
  if (Row* row = thread.find<Row>(&hook, overflow_key)) return row;
  Row* row = thread.make<Row>(&hook, overflow_key, Kind::overflow_row, hook.record,
                              size_t{8} * hook.amount_count);
  if (row == nullptr) return nullptr;
  row->details = Need::essential;
  thread.publish();
  return row;
}

// Null if there is no room for it.
Row* find_or_make_row(Thread& thread, Hook& hook, const Row* begin, const uint64_t* words) {
  uint64_t key = thread.first_token;
  for_each_label(hook, begin != nullptr ? HOOKLINE_PART_END : HOOKLINE_PART_MAIN, words,
                 [&key](const auto& text, uint64_t number) {
                   key = text ? hash_text(key, *text) : mix(key, number);
                 });
  key |= 1U;
  Row* row = thread.find<Row>(begin != nullptr ? static_cast<const void*>(begin) : &hook, key);
  return row != nullptr ? row : make_row(thread, hook, begin, key, words);
}

// The schema is the compiler's own work, so it needs no checks.
void read_fields(Hook& hook, const char* schema) {
  const auto skip_name = [&schema] { schema += std::strlen(schema) + 1; };
  hook.is_hot = (*schema & HOOKLINE_HOOK_HOT) != 0;
  hook.is_span = (*schema++ & HOOKLINE_HOOK_SPAN) != 0;
  const int count = static_cast<uint8_t>(*schema++);
  hook.is_standard = std::strcmp(schema, "vm") == 0;
  skip_name();
  skip_name();
  std::array<uint8_t, 2> next_word{};
  for (int index = 0; index < count; ++index) {
    const auto type = static_cast<uint8_t>(*schema++);
    const auto flags = static_cast<uint8_t>(*schema++);
    skip_name();
    const uint8_t part =
        (flags & HOOKLINE_FIELD_AT_END) != 0 ? HOOKLINE_PART_END : HOOKLINE_PART_MAIN;
    const Field field{type, part, next_word[part], is_label(type, flags)};
    next_word[part] = static_cast<uint8_t>(field.word + HOOKLINE_TYPE_WORDS(type));
    if (type == HOOKLINE_TYPE_AMOUNT) ++hook.amount_count;
    if (field.is_label && part == HOOKLINE_PART_END) hook.has_end_labels = true;
    if (field.is_label || type == HOOKLINE_TYPE_AMOUNT) hook.fields[hook.field_count++] = field;
  }
}

}  // namespace

bool is_method(const hookline_record& record) noexcept {
  using namespace std::string_view_literals;
  static_assert(HOOKLINE_TYPE_SYMBOL == '\n');
  const std::string_view schema = impl::schema_of(record);
  return (schema[0] & HOOKLINE_HOOK_SPAN) != 0 &&
         schema.substr(1).starts_with("\1vm\0method\0\n\0name\0"sv);
}

Hook* make_hook(Thread& thread, uint64_t key, const hookline_record& record) noexcept {
  const std::string_view schema = impl::schema_of(record);
  Hook* hook = thread.make<Hook>(&thread, key, Kind::hook, nullptr, schema.size());
  if (hook == nullptr) return nullptr;
  schema.copy(reinterpret_cast<char*>(hook->record + 1), schema.size());
  thread.publish();
  read_fields(*hook, schema.data());
  overflow_row(thread, *hook);
  return hook;
}

Row* row_for(Thread& thread, Hook& hook, const uint64_t* words,
             const hookline_record& record) noexcept {
  if (Row* row = find_or_make_row(thread, hook, nullptr, words)) return row;
  // A trap keeps the event's labels, which the overflow row would lose.
  return hook.rows < rows_worth_a_trap && can_trap(record) ? nullptr : overflow_row(thread, hook);
}

Row* end_row_for(Thread& thread, Hook& hook, Row& begin, const uint64_t* words) noexcept {
  if (begin.key == overflow_key) return &begin;
  Row* row = find_or_make_row(thread, hook, &begin, words);
  return row != nullptr ? row : overflow_row(thread, hook);
}

Octave* octave_for(Thread& thread, Row& row, uint64_t octave) noexcept {
  if (auto* known = thread.find<Octave>(row.record, octave)) return known;
  if (!has_room_for(row.details)) return nullptr;
  auto* made = thread.make<Octave>(row.record, octave, Kind::octave, row.record);
  if (made == nullptr) return nullptr;
  made->record->octave = octave;
  thread.publish();
  return made;
}

void add_to_fixed_buckets(Thread& thread, Row& row, uint64_t nanoseconds) noexcept {
  auto* fixed = thread.find<Fixed>(row.record, fixed_key);
  if (fixed == nullptr) {
    if (has_room_for(row.details))
      fixed = thread.make<Fixed>(row.record, fixed_key, Kind::fixed, row.record);
    if (fixed == nullptr) return add_shared(thread.header->unbucketed);
    thread.publish();
  }
  size_t bucket = 0;
  while (bucket < std::size(fixed_bounds_ns) && fixed_bounds_ns[bucket] < nanoseconds) ++bucket;
  add(fixed->record->counts[bucket]);
}

}  // namespace hookline::lane
