// A stall of an event loop is counted when its turn ends, and only if the turn's start was seen. So
// a loop that hangs would look healthy. The probe leaves a note at the end of each turn: if two
// looks find the same note, and the first thread outside its wait, one turn has lasted all that
// time.
#pragma once

#include <cstdint>
#include <optional>

#include "base/time.h"
#include "model/notice.h"

namespace hookline {

class LoopWatch {
 public:
  // `note` tells one turn from another, and is absent if there is none. `is_busy` is false if the
  // loop waits, or if that cannot be told.
  void look(std::optional<std::uint64_t> note, bool is_busy, Clock::time_point now);

  [[nodiscard]] bool was_busy() const { return busy_.has_value(); }
  // The same turn is over or not, though its process may be gone.
  void look_at_end(std::optional<std::uint64_t> note);

  // Of a stall that the rows lack. Until the last reading, only a long one that goes on is told of.
  [[nodiscard]] std::optional<Notice> notice(int pid, bool is_last) const;

 private:
  struct Turn {
    std::optional<std::uint64_t> note;
    Clock::time_point first_seen;
    Nanoseconds at_least{};
  };

  std::optional<Turn> busy_;
  Nanoseconds first_turn_{};  // whose start the probe did not see
  bool has_had_note_ = false;
};

// Whether the process's first thread is known to be outside its wait for events.
bool is_outside_wait(int pid);

inline constexpr Nanoseconds shortest_stall = std::chrono::milliseconds{10};

}  // namespace hookline
