#include "model/slow_pause.h"

#include <algorithm>

#include "model/snapshot.h"

namespace hookline {

PauseVerdict verdict_named(std::string_view name) {
  const auto* const found = std::ranges::find(pause_verdicts, name, &VerdictWords::name);
  return found == pause_verdicts.end() ? PauseVerdict::unknown : found->verdict;
}

void VerdictTotal::add(const VerdictTotal& other) {
  count = capped_sum(count, other.count);
  total_ns = capped_sum(total_ns, other.total_ns);
}

void SlowPauses::list(const SlowPause& pause) {
  longest.insert(
      std::ranges::upper_bound(longest, pause.duration_ns, std::greater{}, &SlowPause::duration_ns),
      pause);
  if (longest.size() > max_listed) longest.pop_back();
}

void SlowPauses::add(const SlowPause& pause) {
  list(pause);
  total_of(pause.verdict).add({1, pause.duration_ns});
}

void SlowPauses::add(const SlowPauses& other) {
  for (const SlowPause& pause : other.longest) list(pause);
  for (const VerdictWords& each : pause_verdicts)
    total_of(each.verdict).add(other.total_of(each.verdict));
  are_judged = are_judged || other.are_judged;
}

VerdictTotal SlowPauses::total() const {
  VerdictTotal sum;
  for (const VerdictTotal& each : totals) sum.add(each);
  return sum;
}

}  // namespace hookline
