// Counts and times every hook but vm::method. Its spans may end in any order, and all are timed.
#pragma once

#include "thread.h"

namespace hookline::lane {

// Both are for a thread in an Update.
uint64_t count_event(Thread& thread, uint64_t key, const uint64_t* words,
                     const hookline_record& record) noexcept;
void end_span(Thread& thread, uint64_t token, const uint64_t* words) noexcept;

}  // namespace hookline::lane
