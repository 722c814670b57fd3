// Checks and decodes a copy of a lane. It is safe on any words, and its work is nearly linear in
// them.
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

// They point into the words. Counters are those of all threads since the baseline, and an index is
// of an earlier item.
struct LaneRecords {
  struct Row {
    std::uint32_t hook = 0;
    std::uint32_t begin = no_record;  // of an end row
    bool is_overflow = false;
    hookline_lane_totals totals{};
    std::uint64_t max_ns = 0;
    std::vector<std::uint64_t> sums{};
    std::vector<LaneLabel> labels{};  // of its own part
  };
  struct Path {
    std::uint32_t row = 0;
    std::uint32_t caller = no_record;
    bool is_cut = false;
    bool is_recursive = false;
    hookline_lane_calls totals{};
  };
  struct Bucket {
    std::uint32_t row;
    std::uint64_t nanoseconds;  // a duration that falls in it
    std::uint64_t count;
  };
  struct Levels {
    std::uint32_t row;
    hookline_part part;
    std::uint64_t order;
    std::vector<hookline_lane_level> levels{};  // one for each Level of that part
  };

  std::vector<HookSchema> hooks;  // each once
  std::vector<Row> rows;
  std::vector<Path> paths;
  std::vector<Bucket> buckets;
  std::vector<Levels> levels;
  std::uint64_t uncounted = 0;
  std::uint64_t left_to_twin = 0;
  std::uint64_t ends_without_begin = 0;
  std::uint64_t unbucketed = 0;
  std::uint64_t clock_denied = 0;
  std::uint64_t doubtful_calls = 0;

  // Whether it has calls that were not timed by the clock.
  [[nodiscard]] bool has_sampled_calls() const;
};

// `baseline` is an earlier copy, or empty. With `fixed_buckets`, the buckets are those of the
// metrics. Throws an Error that says what is wrong.
LaneRecords decode_lane(std::span<const std::uint64_t> words,
                        std::span<const std::uint64_t> baseline, bool fixed_buckets);

}  // namespace hookline
