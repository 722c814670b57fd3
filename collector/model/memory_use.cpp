#include "model/memory_use.h"

#include <algorithm>
#include <utility>

namespace hookline {
namespace {

// A reading that comes late joins the last slice, which keeps the order of time.
void append_slice(LevelHistory& history, const LevelSlice& slice) {
  if (history.slices.empty() ||
      history.slices.back().at_ns / history.slice_ns < slice.at_ns / history.slice_ns) {
    history.slices.push_back(slice);
    return;
  }
  LevelSlice& last = history.slices.back();
  last.low = std::min(last.low, slice.low);
  last.high = std::max(last.high, slice.high);
}

}  // namespace

void LevelHistory::add(std::uint64_t at_ns, std::int64_t level) {
  append_slice(*this, {at_ns, level});
  while (slices.size() > max_slices) {
    slice_ns *= 2;
    for (const LevelSlice& slice : std::exchange(slices, {})) append_slice(*this, slice);
  }
}

}  // namespace hookline
