/* A row's counters. A thread gets tallies of its own while there is room, and adds to them with
 * plain instructions. After that it adds to the one that all threads share, which is slower but as
 * exact.
 */
#ifndef HKL_TALLIES_H
#define HKL_TALLIES_H

#include "rows.h"

HKL_COLD struct hkl_entry* hkl_make_tally(struct hkl_thread* thread, const struct hkl_row* row,
                                          enum hookline_lane_kind kind, uint32_t detail,
                                          size_t bytes) {
  struct hkl_entry* own =
      hkl_begin_entry(thread, HKL_OWN_TALLY, &row->entry, kind, detail, sizeof *own, bytes);
  return own != NULL ? hkl_finish_entry(thread, own)
                     : hkl_shared_entry(thread, row->details, &row->entry, kind, detail, bytes);
}

/* Null when the lane is full. */
HKL_INLINE struct hkl_entry* hkl_tally(struct hkl_thread* thread, const struct hkl_row* row,
                                       enum hookline_lane_kind kind, uint32_t detail,
                                       size_t bytes) {
  struct hkl_entry* own = hkl_find_own(thread, row, hkl_key_of(kind, detail));
  return HKL_LIKELY(own != NULL) ? own : hkl_make_tally(thread, row, kind, detail, bytes);
}

/* A duration that finds no room is still in the total, and is reported as a loss. */
HKL_APART void hkl_add_to_histogram(struct hkl_thread* thread, const struct hkl_row* row,
                                    uint64_t nanoseconds, uint64_t weight) {
  const uint32_t dropped_bits = (uint32_t)(59 - __builtin_clzll(nanoseconds | 16));
  struct hkl_entry* tally =
      hkl_tally(thread, row, HOOKLINE_LANE_OCTAVE, dropped_bits + (nanoseconds >= 16 ? 1 : 0),
                sizeof(struct hookline_lane_octave));
  if (HKL_UNLIKELY(tally == NULL)) {
    HKL_ADD(thread->header->unbucketed, 1);
    return;
  }
  struct hookline_lane_octave* octave = (struct hookline_lane_octave*)tally->record;
  uint64_t longest = HKL_PEEK(octave->max_ns);
  while (HKL_UNLIKELY(longest < nanoseconds) &&
         !HKL_REPLACE(octave->max_ns, longest, nanoseconds)) {
  }
  hkl_count(tally, &octave->counts[nanoseconds >> dropped_bits & 15], weight);
}

static void hkl_add_to_fixed_buckets(struct hkl_thread* thread, const struct hkl_row* row,
                                     uint64_t nanoseconds) {
  static const uint64_t bounds[] = {HOOKLINE_LANE_FIXED_BOUNDS_NS};
  struct hkl_entry* tally =
      hkl_tally(thread, row, HOOKLINE_LANE_FIXED, 0, sizeof(struct hookline_lane_fixed));
  if (HKL_UNLIKELY(tally == NULL)) {
    HKL_ADD(thread->header->unbucketed, 1);
    return;
  }
  size_t bucket = 0;
  while (bucket < HKL_COUNT_OF(bounds) && bounds[bucket] < nanoseconds) ++bucket;
  hkl_count(tally, &((struct hookline_lane_fixed*)tally->record)->counts[bucket], 1);
}

HKL_INLINE struct hookline_lane_level* hkl_levels_in(const struct hkl_entry* tally) {
  return (struct hookline_lane_level*)(void*)((struct hookline_lane_levels*)tally->record + 1);
}

/* A gauge has one last value, so all threads share its tally. */
HKL_COLD void hkl_note_levels(struct hkl_thread* thread, const struct hkl_hook* hook,
                              const struct hkl_row* row, enum hookline_part part,
                              const uint64_t* words) {
  const struct hkl_fields* fields = &hook->fields[part][HKL_LEVEL];
  const uint32_t detail = (uint32_t)HKL_PEEK(thread->header->gauge_round) * 2 + (uint32_t)part;
  struct hkl_entry* tally = hkl_find_shared(row, hkl_key_of(HOOKLINE_LANE_LEVELS, detail));
  if (tally == NULL) {
    tally = hkl_begin_entry(
        thread, row->details, &row->entry, HOOKLINE_LANE_LEVELS, detail, sizeof *tally,
        sizeof(struct hookline_lane_levels) + fields->count * sizeof(struct hookline_lane_level));
    if (tally == NULL) {
      HKL_ADD(thread->header->uncounted, 1);
      return;
    }
    for (size_t index = 0; index < fields->count; ++index) {
      hkl_levels_in(tally)[index].min = INT64_MAX;
      hkl_levels_in(tally)[index].max = INT64_MIN;
    }
    tally = hkl_finish_entry(thread, tally);
  }
  struct hookline_lane_level* level = hkl_levels_in(tally);
  HKL_FOR_EACH_FIELD(field, *fields) {
    const int64_t value = (int64_t)words[field->word];
    for (int64_t old = HKL_PEEK(level->min); value < old && !HKL_REPLACE(level->min, old, value);) {
    }
    for (int64_t old = HKL_PEEK(level->max); value > old && !HKL_REPLACE(level->max, old, value);) {
    }
    HKL_POKE(level->last, value);
    ++level;
  }
  HKL_PUBLISH(((struct hookline_lane_levels*)tally->record)->order,
              HKL_ADD(thread->header->readings, 1));
}

#endif
