// Asks a collector whether this thread may make system calls, without making one.
//
// A seccomp filter may kill a thread for any system call, even one that asks about filters. But a
// collector can read the filters in /proc. So the thread writes a question into the lane's header,
// runs the made_lane site to wake the collector, and spins until the answer comes. It runs none of
// the program's code meanwhile, so it cannot have confined itself since the collector looked.
#pragma once

#include <hookline/lane_layout.h>

namespace hookline::lane {

enum class Answer { yes, no, none };

// Once a question has gone unanswered, nobody waits again until a collector has shown some life.
Answer ask_collector(Header& header, Topic topic) noexcept;

// How many times a thread may go round a short loop while it waits for the lane.
uint32_t rounds_of_patience() noexcept;

}  // namespace hookline::lane
