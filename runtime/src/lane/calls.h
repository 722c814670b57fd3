// Counts vm::method by call path, and times what it can afford to.
//
// Reading the clock twice costs several times what counting does. So a path earns the right to be
// timed by the time that its calls take, and one that has spent it is timed at random gaps. A
// sample stands for the calls in the gap before it, which was chosen without knowing them.
#pragma once

#include "rows.h"

namespace hookline::lane {

// Its scope is its caller, and its key the address of its Symbol, mixed with the hook's key.
struct Path : Entry {
  PathRecord* record;
  int32_t calls_until_timed;
  uint16_t gap;
  uint16_t depth;  // max_path_depth for a cut path too, as neither has paths beneath it
  Row* row;
  int64_t credit_ns;
};

// The rest are for a thread in an Update.
void start_calls(Thread& thread) noexcept;
void abandon_calls(Thread& thread) noexcept;

// These two do all that the inline ones below leave to them.
uint64_t begin_any_call(Thread& thread, uint64_t key, const uint64_t* words,
                        const hookline_record& record) noexcept;
void end_any_call(Thread& thread, uint64_t token) noexcept;

inline uint64_t push_call(Thread& thread, Path& path) {
  const uint64_t token = thread.new_token() | token_is_call | HOOKLINE_TOKEN_IN_LANE;
  Frame* const frame = ++thread.top;
  frame->token = token;
  frame->path = &path;
  add(path.record->calls);
  return token;
}

// Returns 0 unless the path is known and the call is not to be timed. The stack has room for every
// known path.
inline uint64_t begin_plain_call(Thread& thread, uint64_t key, uint64_t symbol) {
  Path* path = thread.find<Path>(thread.top->path, symbol ^ key);
  if (path == nullptr || path->calls_until_timed == 0) [[unlikely]]
    return 0;
  --path->calls_until_timed;
  return push_call(thread, *path);
}

// Returns false unless it is the latest call, and was not timed.
inline bool end_plain_call(Thread& thread, uint64_t token) {
  Frame* const frame = thread.top;
  if (frame->token != token) [[unlikely]]
    return false;
  add(frame->path->record->ended);
  thread.top = frame - 1;
  return true;
}

}  // namespace hookline::lane
