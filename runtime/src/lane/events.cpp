#include "events.h"

#include <span>

#include "rows.h"

namespace hookline::lane {

// The begin's amounts follow, where the end's labels will move them to another row.
struct OpenSpan : Entry {
  uint64_t token;  // 0 while it is free
  Hook* hook;
  Row* row;
  uint64_t start;
  OpenSpan* next_free;
  OpenSpan* next_in_ring;

  uint64_t* amounts() { return reinterpret_cast<uint64_t*>(this + 1); }
};

namespace {

constexpr uint32_t max_open_spans = 16'384;  // of one hook on one thread

// A token is a serial number, and below that the number of its OpenSpan among the thread's.
constexpr uint64_t span_numbers = uint64_t{1} << 20U;

// The scope of a thread's OpenSpans in its table.
const void* spans_of(const Thread& thread) { return &thread.last_token; }

template <typename Visitor>
void for_each_amount(const Hook& hook, int part, const uint64_t* words, Visitor visit) {
  if (hook.amount_count == 0) return;
  size_t sum = 0;
  for (const Field& field : std::span{hook.fields.data(), hook.field_count}) {
    if (field.type != HOOKLINE_TYPE_AMOUNT) continue;
    if (field.part == part) visit(sum, words[field.word]);
    ++sum;
  }
}

// When all are in use, the oldest is most likely one that will never end.
OpenSpan* take_span(Thread& thread, Hook& hook) {
  if (OpenSpan* span = hook.free_spans) {
    hook.free_spans = span->next_free;
    return span;
  }
  const bool has_room =
      thread.spans_made < span_numbers &&
      (hook.span_count == 0 || (hook.span_count < max_open_spans &&
                                has_room_for(hook.is_hot ? Need::hot_detail : Need::detail)));
  auto* span = static_cast<OpenSpan*>(
      has_room ? thread.allocate(sizeof(OpenSpan) + size_t{8} * hook.amount_count) : nullptr);
  if (span == nullptr)
    return hook.newest_span == nullptr ? nullptr
                                       : hook.newest_span = hook.newest_span->next_in_ring;
  thread.insert(*span, spans_of(thread), thread.spans_made++);
  span->hook = &hook;
  span->next_in_ring =
      hook.span_count++ == 0 ? span : std::exchange(hook.newest_span->next_in_ring, span);
  return hook.newest_span = span;
}

uint64_t begin_span(Thread& thread, Hook& hook, Row& row, const uint64_t* words) {
  OpenSpan* span = take_span(thread, hook);
  if (span == nullptr) return thread.new_token() | token_is_dropped;
  if (hook.has_end_labels)
    for_each_amount(hook, HOOKLINE_PART_MAIN, words,
                    [span](size_t sum, uint64_t amount) { span->amounts()[sum] = amount; });
  span->row = &row;
  span->token = thread.new_token() * span_numbers + span->key * token_step;
  span->start = thread.now();
  return span->token;
}

Row* move_to_end_row(Thread& thread, OpenSpan& span, const uint64_t* words) {
  Row* row = end_row_for(thread, *span.hook, *span.row, words);
  if (row == nullptr || row == span.row) return span.row;
  add(span.row->record->moved);
  add(row->record->count);
  for (size_t sum = 0; sum < span.hook->amount_count; ++sum) {
    add(span.row->sums()[sum], 0 - span.amounts()[sum]);
    add(row->sums()[sum], span.amounts()[sum]);
  }
  return row;
}

// A trap gets a span's duration from the kernel, but a collector may sample traps that are
// frequent. So a thread that has lost its clock leaves only the runtime's own spans, such as
// pauses, to traps. One that was never given a clock leaves all that are not hot.
bool is_better_trapped(const Thread& thread, const Hook& hook, const hookline_record& record) {
  if (!hook.is_span || hook.is_hot) return false;
  return (!thread.has_clock || (hook.is_standard && thread.has_lost_clock())) && can_trap(record);
}

}  // namespace

uint64_t count_event(Thread& thread, uint64_t key, const uint64_t* words,
                     const hookline_record& record) noexcept {
  auto* hook = thread.find<Hook>(&thread, key);
  if (hook == nullptr) hook = make_hook(thread, key, record);
  if (hook == nullptr || is_better_trapped(thread, *hook, record)) return thread.refuse(record);
  Row* row = row_for(thread, *hook, words, record);
  if (row == nullptr) return thread.refuse(record);
  add(row->record->count);
  for_each_amount(*hook, HOOKLINE_PART_MAIN, words,
                  [row](size_t sum, uint64_t amount) { add(row->sums()[sum], amount); });
  return (hook->is_span ? begin_span(thread, *hook, *row, words) : 0) | HOOKLINE_TOKEN_IN_LANE;
}

void end_span(Thread& thread, uint64_t token, const uint64_t* words) noexcept {
  auto* span = thread.find<OpenSpan>(spans_of(thread), token / token_step % span_numbers);
  if (span == nullptr || span->token != token) {
    // The end of a span that has lost its place is no second loss.
    const uint64_t serial = token / (token_step * span_numbers) * (token_step * span_numbers);
    if (serial - thread.first_token * span_numbers >
        (thread.last_token - thread.first_token) * span_numbers)
      add_shared(thread.header->ends_without_begin);
    return;
  }
  Hook& hook = *span->hook;
  span->token = 0;
  span->next_free = std::exchange(hook.free_spans, span);
  const uint64_t nanoseconds = thread.nanoseconds_since(span->start);
  Row& row = hook.has_end_labels ? *move_to_end_row(thread, *span, words) : *span->row;
  for_each_amount(hook, HOOKLINE_PART_END, words,
                  [&row](size_t sum, uint64_t amount) { add(row.sums()[sum], amount); });
  add(row.record->ended);
  // The metrics count spans by their buckets, and only the last, which has no end, is sure to fit.
  add_to_fixed_buckets(thread, row, nanoseconds);
  if (nanoseconds == untimed) return;
  add(row.record->total_ns, nanoseconds);
  add_to_histogram(thread, row, nanoseconds, 1);
}

}  // namespace hookline::lane
