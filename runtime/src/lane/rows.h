// A hook's rows, by the values of its labels, and their histograms.
#pragma once

#include <array>

#include "thread.h"

namespace hookline::lane {

struct Field {
  uint8_t type;
  uint8_t part;
  uint8_t word;  // within its part
  bool is_label;
};

struct OpenSpan;

struct Hook : Entry {
  HookRecord* record;
  uint32_t rows;
  bool is_span;
  bool is_hot;
  bool is_standard;  // its provider is vm
  bool has_end_labels;
  uint8_t amount_count;
  uint8_t field_count;
  std::array<Field, size_t{2} * HOOKLINE_MAX_ARGUMENTS> fields;  // the labels and the amounts

  OpenSpan* free_spans;
  OpenSpan* newest_span;  // of a ring of all that it has made
  uint32_t span_count;
};

struct Octave : Entry {
  OctaveRecord* record;
};

struct Row : Entry {
  RowRecord* record;
  Octave* last_octave;
  uint32_t open_calls;  // of a method, among the frames that are marked as counted
  Need details;         // how much its histogram matters

  [[nodiscard]] uint64_t* sums() const { return reinterpret_cast<uint64_t*>(record + 1); }
};

// Whether it is vm::method, with the fields that <hookline/vm.h> gives it.
bool is_method(const hookline_record& record) noexcept;

// Each of these is null when the lane is full.
Hook* make_hook(Thread& thread, uint64_t key, const hookline_record& record) noexcept;
Row* row_for(Thread& thread, Hook& hook, const uint64_t* words,
             const hookline_record& record) noexcept;
Row* end_row_for(Thread& thread, Hook& hook, Row& begin, const uint64_t* words) noexcept;

Octave* octave_for(Thread& thread, Row& row, uint64_t octave) noexcept;

// A duration that finds no room is still in the total, and is reported as a loss.
inline void add_to_histogram(Thread& thread, Row& row, uint64_t nanoseconds, uint64_t weight) {
  if (nanoseconds > load(row.record->max_ns))
    __atomic_store_n(&row.record->max_ns, nanoseconds, __ATOMIC_RELAXED);
  const auto dropped_bits = static_cast<uint64_t>(59 - std::countl_zero(nanoseconds | 16U));
  const uint64_t number = dropped_bits + (nanoseconds >= 16 ? 1 : 0);
  Octave*& octave = row.last_octave;
  if (octave == nullptr || octave->key != number) octave = octave_for(thread, row, number);
  if (octave == nullptr) [[unlikely]]
    return add_shared(thread.header->unbucketed);
  add(octave->record->counts[nanoseconds >> dropped_bits & 15U], weight);
}

void add_to_fixed_buckets(Thread& thread, Row& row, uint64_t nanoseconds) noexcept;

}  // namespace hookline::lane
