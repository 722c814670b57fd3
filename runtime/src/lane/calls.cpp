#include "calls.h"

#include <algorithm>

#include "launcher.h"

namespace hookline::lane {
namespace {

constexpr size_t first_stack_size = 16;
constexpr size_t max_stack_size = 65'536;
constexpr size_t parking_places = 1024;

// Calls that take this long on average are all timed, which costs them about a hundredth.
constexpr int64_t price_of_timing_ns = 2'000;
constexpr int64_t first_credit_ns = 256 * price_of_timing_ns;
constexpr uint64_t longest_gap = 128;

// A frame's token has these in place of its audience.
constexpr uint64_t is_timed = HOOKLINE_TOKEN_TRACED;
constexpr uint64_t is_counted = HOOKLINE_TOKEN_LISTENED;  // in its row's open_calls
constexpr uint64_t frame_marks = is_timed | is_counted;

// From a Symbol straight to its method's row.
struct Method : Entry {
  Row* row;
};

bool make_room_on_stack(Thread& thread, size_t depth) {
  if (depth < thread.stack_size) return true;
  const size_t size = 4 * thread.stack_size;
  auto* larger = static_cast<Frame*>(size <= max_stack_size && has_room_for(Need::hot_detail)
                                         ? thread.allocate(size * sizeof(Frame))
                                         : nullptr);
  if (larger == nullptr) return false;
  thread.top = std::copy(thread.stack, thread.top + 1, larger) - 1;
  thread.stack = larger;
  thread.stack_size = size;
  return true;
}

Row* method_for(Thread& thread, uint64_t key, const uint64_t* words,
                const hookline_record& record) {
  if (const auto* method = thread.find<Method>(&thread.methods, words[0] ^ key)) return method->row;
  if (thread.methods == nullptr) thread.methods = make_hook(thread, key, record);
  Row* row = thread.methods != nullptr ? row_for(thread, *thread.methods, words, record) : nullptr;
  if (row == nullptr || !has_room_for(Need::hot_row)) return row;
  if (auto* method = static_cast<Method*>(thread.allocate(sizeof(Method)))) {
    method->row = row;
    thread.insert(*method, &thread.methods, words[0] ^ key);
  }
  return row;
}

Path* make_path(Thread& thread, const Path* caller, uint64_t key, Row& row) {
  const uint16_t depth = caller != nullptr ? caller->depth : 0;
  if (depth == max_path_depth || !has_room_for(Need::path) ||
      !make_room_on_stack(thread, depth + 1U))
    return nullptr;
  auto* path = thread.make<Path>(caller, key, Kind::path, row.record);
  if (path == nullptr) return nullptr;
  path->gap = 1;
  path->depth = static_cast<uint16_t>(depth + 1);
  path->row = &row;
  path->credit_ns = first_credit_ns;
  if (caller != nullptr) path->record->caller = offset_in_file(caller->record);
  while (caller != nullptr && caller->row != &row) caller = static_cast<const Path*>(caller->scope);
  path->record->recursive = caller != nullptr ? 1 : 0;
  thread.publish();
  return path;
}

// With no chain of callers to look at, only a count of the open calls can tell recursion.
Path* cut_path_for(Thread& thread, Row& row) {
  for (Frame* frame = thread.top; frame != thread.stack && (frame->token & is_counted) == 0;
       --frame) {
    frame->token |= is_counted;
    ++frame->path->row->open_calls;
  }
  const uint32_t recursive = row.open_calls != 0 ? 1 : 0;
  if (auto* known = thread.find<Path>(&row.open_calls, recursive)) return known;
  if (!has_room_for(row.details)) return nullptr;
  auto* path = thread.make<Path>(&row.open_calls, recursive, Kind::cut_path, row.record);
  if (path == nullptr) return nullptr;
  path->gap = 1;
  path->depth = max_path_depth;
  path->row = &row;
  path->record->recursive = recursive;
  thread.publish();
  return path;
}

bool is_cut(const Path& path) { return path.scope == &path.row->open_calls; }

// Returns the number of calls that this one stands for.
uint64_t plan_next_timing(Thread& thread, Path& path, uint64_t nanoseconds) {
  const uint64_t weight = path.gap;
  path.credit_ns =
      std::max<int64_t>(0, path.credit_ns + static_cast<int64_t>(nanoseconds) - price_of_timing_ns);
  path.gap = 1;
  if (path.credit_ns == 0 && !times_every_call() && !is_cut(path)) {
    thread.random = thread.random * 6364136223846793005U + 1442695040888963407U;
    path.gap = static_cast<uint16_t>(1 + (thread.random >> 40U) % longest_gap);
  }
  path.calls_until_timed = path.gap - 1;
  return weight;
}

void finish_call(Thread& thread, const Frame& frame, Path* caller) {
  Path& path = *frame.path;
  PathRecord& record = *path.record;
  add(record.ended);
  if ((frame.token & is_timed) == 0) return;
  const uint64_t measured = thread.nanoseconds_since(frame.start);
  if (measured == untimed) [[unlikely]] {
    path.gap = longest_gap;
    path.calls_until_timed = longest_gap - 1;
    return;
  }
  const uint64_t weight = plan_next_timing(thread, path, measured);
  // The calls that were not timed did not read the clock.
  const uint64_t nanoseconds =
      weight == 1 ? measured : measured - std::min(measured, thread.clock.reading_ns);
  add(record.timed);
  add(record.weight, weight);
  add(record.total_ns, weight * nanoseconds);
  if (caller != nullptr && is_cut(path)) add(caller->record->cut_ns, nanoseconds);
  add_to_histogram(thread, *path.row, nanoseconds, weight);
}

Frame pop(Thread& thread) {
  const Frame frame = *thread.top--;
  if ((frame.token & is_counted) != 0) --frame.path->row->open_calls;
  return frame;
}

Frame* parking_place(const Thread& thread, uint64_t token) {
  return thread.parked != nullptr ? &thread.parked[token / token_step % parking_places] : nullptr;
}

// A call that outlives its caller was left by longjmp, or is a coroutine's and may yet end.
void park(Thread& thread, const Frame& frame) {
  if (thread.parked == nullptr)
    thread.parked = static_cast<Frame*>(thread.allocate(parking_places * sizeof(Frame)));
  if (Frame* place = parking_place(thread, frame.token)) *place = frame;
}

__attribute__((noinline)) void end_out_of_order(Thread& thread, uint64_t token) {
  // Tokens grow towards the top.
  const Frame* match =
      std::partition_point(thread.stack + 1, thread.top + 1,
                           [token](const Frame& frame) { return frame.token < token; });
  if (match <= thread.top && (match->token & ~frame_marks) == token) {
    while (thread.top != match) park(thread, pop(thread));
    const Frame frame = pop(thread);
    finish_call(thread, frame, thread.top->path);
  } else if (Frame* place = parking_place(thread, token);
             place != nullptr && (place->token & ~frame_marks) == token) {
    finish_call(thread, std::exchange(*place, {}), nullptr);
  } else if (token - thread.first_token >= thread.last_token + token_step - thread.first_token) {
    // A call that this thread has dropped is a loss already.
    add_shared(thread.header->ends_without_begin);
  }
}

__attribute__((noinline)) Path* find_new_path(Thread& thread, uint64_t key, const uint64_t* words,
                                              const hookline_record& record) {
  Row* row = method_for(thread, key, words, record);
  if (row == nullptr) return nullptr;
  Path* path = make_path(thread, thread.top->path, words[0] ^ key, *row);
  return path != nullptr ? path : cut_path_for(thread, *row);
}

}  // namespace

// The lowest frame stands for no caller.
void start_calls(Thread& thread) noexcept {
  thread.top = thread.stack =
      static_cast<Frame*>(thread.allocate(first_stack_size * sizeof(Frame)));
  thread.stack_size = first_stack_size;
}

void abandon_calls(Thread& thread) noexcept {
  while (thread.top != thread.stack) pop(thread);
}

uint64_t begin_any_call(Thread& thread, uint64_t key, const uint64_t* words,
                        const hookline_record& record) noexcept {
  Path* path = thread.find<Path>(thread.top->path, words[0] ^ key);
  if (path == nullptr) [[unlikely]] {
    path = find_new_path(thread, key, words, record);
    if (path == nullptr) return thread.refuse(record);
    if (!make_room_on_stack(thread, static_cast<size_t>(thread.top - thread.stack) + 1)) {
      add(path->record->calls);
      return thread.new_token() | token_is_dropped | HOOKLINE_TOKEN_IN_LANE;
    }
  }
  const uint64_t token = push_call(thread, *path);
  if (path->calls_until_timed != 0) {
    --path->calls_until_timed;
    return token;
  }
  thread.top->token |= is_timed;
  thread.top->start = thread.now();
  return token;
}

void end_any_call(Thread& thread, uint64_t token) noexcept {
  if ((thread.top->token & ~frame_marks) != token) [[unlikely]]
    return end_out_of_order(thread, token);
  const Frame frame = pop(thread);
  finish_call(thread, frame, thread.top->path);
}

}  // namespace hookline::lane
