// Checks and decodes a copy of a lane. It is safe on any words, and its work is linear in them.
#pragma once

#include <hookline/schema.h>

#include <span>
#include <string_view>
#include <vector>

#include "sources/lane/lane_file.h"

namespace hookline {

inline constexpr std::uint32_t no_record = UINT32_MAX;

// A text, or else a number.
struct LaneLabel {
  std::string_view text;
  std::uint64_t number = 0;  // of a text, its length
};

// They point into the words. Counters are those since the baseline, and an index is of an earlier
// item.
struct LaneRecords {
  struct Row {
    lane::RowRecord totals;
    std::uint32_t hook;
    std::uint32_t begin;  // of an end_row
    std::vector<std::uint64_t> sums;
    std::vector<LaneLabel> labels;  // of its own part
  };
  struct Path {
    lane::PathRecord totals;
    std::uint32_t row;
    std::uint32_t caller;
  };
  struct Bucket {
    std::uint32_t row;
    std::uint64_t nanoseconds;  // a duration that falls in it
    std::uint64_t count;
  };

  std::vector<HookSchema> hooks;  // each once
  std::vector<Row> rows;
  std::vector<Path> paths;
  std::vector<Bucket> buckets;
  std::uint64_t uncounted = 0;
  std::uint64_t left_to_twin = 0;
  std::uint64_t ends_without_begin = 0;
  std::uint64_t unbucketed = 0;
  std::uint64_t clock_denied = 0;
};

bool is_method_hook(const HookSchema& hook);

// `baseline` is an earlier copy, or empty. With `fixed_buckets`, the buckets are those of the
// metrics. Throws an Error that says what is wrong.
LaneRecords decode_lane(std::span<const std::uint64_t> words,
                        std::span<const std::uint64_t> baseline, bool fixed_buckets);

}  // namespace hookline
