// Whether a level, such as the heap after GC, keeps growing.
//
// The heap after a young collection still holds old garbage, so its readings rise and fall like
// the teeth of a saw. Growth is therefore judged by the floor: the lowest reading from some moment
// on. A leak lifts the floor in each part of the watch. A warm-up leaves it level in the last part.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "model/memory_use.h"

namespace hookline {

struct GrowthRule {
  double least_seconds;
  double least_bytes;  // in the second half of the watch
  double least_share;  // of the level at the start
};

struct Growth {
  std::int64_t from;
  std::int64_t to;
  double seconds;
};

// `end` is that of the watch, in seconds since the report's start.
bool can_show_growth(std::span<const LevelSlice> slices, double end, const GrowthRule& rule);
std::optional<Growth> find_growth(std::span<const LevelSlice> slices, double end,
                                  const GrowthRule& rule);

// A program may free everything as it exits, which says nothing of its life.
std::span<const LevelSlice> without_exit(std::span<const LevelSlice> slices, double end);

// There must be a slice.
std::int64_t floor_of(std::span<const LevelSlice> slices);

}  // namespace hookline
