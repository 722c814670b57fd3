// Whether every figure is whole. The table, the page, top and a comparison all take "Nothing was
// lost." from here, so they cannot disagree.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

class Wholeness {
 public:
  enum class Flaw : std::uint8_t {
    lost,        // a counter of losses is not 0
    unwatched,   // a notice says so
    cut_paths,   // calls lost their callers
    sampled,     // by the governor
    estimated,   // times, from the calls that the lane timed
    overflowed,  // events lost their labels
    untimed      // spans lack a duration, and no loss accounts for it
  };

  Wholeness() = default;
  explicit Wholeness(const Snapshot& snapshot);

  // The spans that are open in a running process will get their durations.
  void add(const ProcessReport& process, bool is_running = false);
  void add(std::span<const Row> rows, const Losses& lost, bool is_running = false);
  void add(std::span<const Notice> notices);  // of a watch with BPF
  void add(const Wholeness& other);
  void add(Flaw flaw) { flaws_.insert(flaw); }

  [[nodiscard]] bool is_whole() const { return flaws_.empty(); }
  [[nodiscard]] bool has(Flaw flaw) const { return flaws_.contains(flaw); }

  // "Nothing was lost.", or a sentence that denies or limits it.
  [[nodiscard]] const char* verdict() const;

  // Of the flaws that no loss or notice tells of: what each means, and what to do.
  [[nodiscard]] std::vector<std::string> explanations() const;

 private:
  std::set<Flaw> flaws_;
  bool lacks_stacks_ = false;  // which leaves every figure whole
};

// It holds the events whose own labels found no room.
bool is_overflow(const Row& row);

// Whether the lane timed only a sample of its calls, even an empty one.
bool has_sampled_times(const Row& row);

// The spans that it counts and has no duration of.
std::uint64_t count_untimed(const Row& row);

// The same, without those that were open when their process exited.
std::uint64_t count_lost_durations(const Row& row);

}  // namespace hookline
