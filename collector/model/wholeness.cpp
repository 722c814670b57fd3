#include "model/wholeness.h"

#include <algorithm>

#include "model/blind_spots.h"
#include "model/call_tree.h"

namespace hookline {

Wholeness::Wholeness(const Snapshot& snapshot) {
  for (const ProcessReport& process : snapshot.processes) add(process);
  if (snapshot.lost_by_nobody != Losses{}) add(Flaw::lost);
  if (snapshot.processes.empty() ||
      std::ranges::any_of(find_blind_spots(snapshot), leaves_a_gap, &BlindSpot::reach))
    add(Flaw::unwatched);
  lacks_stacks_ = std::ranges::count(snapshot.notices, Code::stacks_missing, &Notice::code) != 0;
}

void Wholeness::add(const ProcessReport& process, bool is_running) {
  add(process.rows, process.lost, is_running);
  if (count_cut_calls(process.calls) != 0) add(Flaw::cut_paths);
}

void Wholeness::add(std::span<const Row> rows, const Losses& lost, bool is_running) {
  if (lost != Losses{}) add(Flaw::lost);
  std::uint64_t unended = 0;
  for (const Row& row : rows) {
    if (is_overflow(row) && row.count != 0) add(Flaw::overflowed);
    if (row.observed_fraction) add(Flaw::sampled);
    if (has_sampled_times(row)) add(Flaw::estimated);
    if (!row.observed_fraction && !has_sampled_times(row))
      unended = capped_sum(unended, count_lost_durations(row));
  }
  if (!is_running && unended > lost.total()) add(Flaw::untimed);
}

void Wholeness::add(std::span<const Notice> notices) {
  if (std::ranges::any_of(notices, [](const Notice& n) { return leaves_a_gap(reach_of(n)); }))
    add(Flaw::unwatched);
}

void Wholeness::add(const Wholeness& other) {
  flaws_.insert(other.flaws_.begin(), other.flaws_.end());
  lacks_stacks_ = lacks_stacks_ || other.lacks_stacks_;
}

const char* Wholeness::verdict() const {
  if (!is_whole()) return "Not every figure is whole.";
  return lacks_stacks_ ? "No event was lost, but some stacks are missing." : "Nothing was lost.";
}

std::vector<std::string> Wholeness::explanations() const {
  std::vector<std::string> sentences;
  const auto tell = [&](Flaw flaw, const char* sentence) {
    if (has(flaw)) sentences.emplace_back(sentence);
  };
  tell(Flaw::sampled,
       "A row that was observed for a share of the time holds only what was seen then. That is not "
       "the share of its events, since a program runs slower while it is observed. --max-overhead "
       "off observes all of it.");
  tell(Flaw::estimated,
       "A time with ~ is estimated from the share that was timed, and from every call of 20 ms or "
       "more. "
       "Counts are not estimated. --timing all times every call.");
  tell(Flaw::overflowed,
       "The events in an overflow row lost their labels, so other rows may be too low or missing. "
       "A higher --max-rows makes room for more, unless a lane was full.");
  tell(Flaw::untimed, "Untimed spans are in the counts, but not in the times.");
  return sentences;
}

bool is_overflow(const Row& row) {
  return row.labels.size() == 1 && row.labels[0].first == "overflow" &&
         row.labels[0].second == "true";
}

bool has_sampled_times(const Row& row) {
  return row.durations && row.durations->sampled && row.timed_fraction();
}

std::uint64_t count_untimed(const Row& row) {
  return row.durations ? row.count - std::min(row.count, row.timed()) : 0;
}

std::uint64_t count_lost_durations(const Row& row) {
  const std::uint64_t untimed = count_untimed(row);
  return row.durations ? untimed - std::min(untimed, row.durations->open_at_exit.count) : 0;
}

}  // namespace hookline
