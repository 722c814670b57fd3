#include "kernel/counters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <collector.skel.h>
#include <hookline_bpf/recipe_abi.h>
#include <hookline_bpf/stack_abi.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/text.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

template <typename Key, typename Value, typename Visitor>
void for_each_entry(const bpf_map* map, Visitor visit) {
  constexpr std::uint32_t batch_size = 256;
  std::vector<Key> keys(batch_size);
  std::vector<Value> values(batch_size);
  std::uint64_t position = 0;
  for (void* from = nullptr;; from = &position) {
    std::uint32_t count = batch_size;
    const int result = bpf_map_lookup_batch(bpf_map__fd(map), from, &position, keys.data(),
                                            values.data(), &count, nullptr);
    if (result != 0 && result != -ENOENT) throw Error{"cannot read a BPF map: {}", reason(-result)};
    for (std::uint32_t index = 0; index < count; ++index) visit(keys[index], values[index]);
    if (result != 0) return;
  }
}

template <typename Key, typename Value>
MapUse use_of(const bpf_map* map) {
  MapUse use{bpf_map__name(map), 0, bpf_map__max_entries(map)};
  for_each_entry<Key, Value>(map, [&use](const Key&, const Value&) { ++use.entries; });
  return use;
}

template <typename Predicate>
void drop_call_clocks(const collector_bpf& programs, Predicate is_dropped) {
  const bpf_map* const clocks = programs.maps.call_clocks;
  for_each_entry<hl_span_key, hl_call_clock>(
      clocks, [&](const hl_span_key& key, const hl_call_clock& clock) {
        if (is_dropped(key, clock)) bpf_map_delete_elem(bpf_map__fd(clocks), &key);
      });
}

template <typename Predicate>
void drop_notes(const collector_bpf& programs, Predicate is_dropped) {
  const bpf_map* const notes = programs.maps.notes;
  for_each_entry<hl_note_key, hl_note>(notes, [&](const hl_note_key& key, const hl_note& note) {
    if (is_dropped(key, note)) bpf_map_delete_elem(bpf_map__fd(notes), &key);
  });
}

CallStack stack_of(const hl_span_key& clock) { return {clock.stack_kind, clock.stack}; }
CallStack stack_of(const hl_call& call) { return {call.stack_kind, call.stack}; }

bool erase_span(const collector_bpf& programs, const hl_span_key& key) {
  if (programs.rodata->streams_fields != 0)
    bpf_map_delete_elem(bpf_map__fd(programs.maps.drafts), &key);
  return bpf_map_delete_elem(bpf_map__fd(programs.maps.spans), &key) == 0;
}

std::uint64_t top_of_fixed_bucket(unsigned octave, unsigned sub_bucket) {
  constexpr std::array<std::uint64_t, HL_FIXED_BOUNDS + 1> tops{HL_FIXED_BOUNDS_NS, UINT64_MAX};
  return tops.at(octave * HL_SUB_BUCKETS + sub_bucket);
}

std::string spell_text(const hl_text& text) {
  return std::string{text.bytes, std::min<size_t>(text.length, HL_MAX_TEXT)}.append(
      text.length > HL_MAX_TEXT ? cut_text_mark : "");
}

// One pass over the maps. A subject is retired once it has no entry in `losses`.
class Harvest {
 public:
  Harvest(const collector_bpf& programs, const std::set<SubjectId>& subjects, bool retires)
      : programs_{programs}, retires_{retires} {
    const int losses = bpf_map__fd(programs.maps.losses);
    for (const SubjectId subject : subjects) {
      bpf_map_lookup_elem(losses, &subject, &counts_[subject].losses);
      if (programs.rodata->keeps_paths != 0) counts_[subject].paths.emplace();
      if (!retires) continue;
      bpf_map_delete_elem(losses, &subject);
      __atomic_sub_fetch(&programs.bss->call_rows_made, counts_[subject].losses.call_rows_made,
                         __ATOMIC_RELAXED);
    }
  }

  Counters::BySubject gather(bool is_last) {
    // Before the rows, because a call is in its row before it is in its path.
    if (programs_.rodata->keeps_paths != 0) {
      walk<hl_row_key, hl_path>(programs_.maps.paths,
                                [](RawCounts& counts, const hl_row_key& key, const hl_path& path) {
                                  if (counts.paths)
                                    counts.paths->push_back({key.event, key.labels, path});
                                });
    }
    // Likewise, so that a row's stacks never add up to more than its count.
    if (programs_.rodata->takes_stacks != 0) gather_stacks();
    walk<hl_row_key, hl_row>(programs_.maps.rows,
                             [](RawCounts& counts, const hl_row_key& key, const hl_row& row) {
                               counts.rows[{key.event, key.labels}].totals = row;
                             });
    const auto duration_in =
        programs_.rodata->fixed_buckets != 0 ? top_of_fixed_bucket : middle_of_bucket;
    walk<hl_row_key, hl_octave>(
        programs_.maps.histograms,
        [&](RawCounts& counts, const hl_row_key& key, const hl_octave& octave) {
          auto& durations = counts.rows[{key.event, key.labels}].durations;
          for (unsigned bucket = 0; bucket < HL_SUB_BUCKETS; ++bucket) {
            if (octave.counts[bucket] != 0)
              durations[duration_in(key.octave, bucket)] = octave.counts[bucket];
          }
        });
    // After the rows, because a text is stored before the row that uses it.
    walk<hl_text_key, hl_text>(programs_.maps.texts,
                               [](RawCounts& counts, const hl_text_key& key, const hl_text& text) {
                                 counts.texts[key.hash] = spell_text(text);
                               });
    if (is_last) gather_open_spans();
    if (retires_) {
      walk<hl_note_key, hl_note>(programs_.maps.notes,
                                 [](RawCounts&, const hl_note_key&, const hl_note&) {});
    }
    if (retires_ && programs_.rodata->streams_fields != 0) {
      walk<hl_span_key, hl_record>(programs_.maps.drafts,
                                   [](RawCounts&, const hl_span_key&, const hl_record&) {});
    }
    return std::move(counts_);
  }

  [[nodiscard]] const std::vector<MapUse>& walked() const { return walked_; }

 private:
  void gather_stacks() {
    walk<hl_stack_key, hl_stack_count>(
        programs_.maps.stack_counts,
        [](RawCounts& counts, const hl_stack_key& key, const hl_stack_count& totals) {
          if (totals.count == 0) return;
          counts.rows[{key.event, key.labels}].stacks.push_back(
              {key.stack, key.is_holder != 0, totals.count, totals.total_ns});
        });
  }

  void gather_open_spans() {
    walk<hl_span_key, hl_span>(
        programs_.maps.spans, [](RawCounts& counts, const hl_span_key& key, const hl_span& span) {
          if (span.start_ns == 0 || span.row == HL_NO_ROW) return;
          counts.open.spans.push_back(
              {key.event, span.row, span.start_ns, stack_of(span.call), span.call.depth});
        });
    walk<hl_span_key, hl_call_clock>(
        programs_.maps.call_clocks,
        [](RawCounts& counts, const hl_span_key& key, const hl_call_clock& clock) {
          if (key.slot == HL_NO_ROW)
            counts.open.call_depths[{key.event, stack_of(key)}] = clock.depth;
        });
  }

  template <typename Key, typename Value, typename Keeper>
  void walk(const bpf_map* map, Keeper keep) {
    MapUse& use = walked_.emplace_back(MapUse{bpf_map__name(map), 0, bpf_map__max_entries(map)});
    for_each_entry<Key, Value>(map, [&](const Key& key, const Value& value) {
      if (const auto wanted = counts_.find(key.subject); wanted != counts_.end())
        keep(wanted->second, key, value);
      if (retires_ && is_retired(key.subject)) {
        bpf_map_delete_elem(bpf_map__fd(map), &key);
      } else {
        ++use.entries;
      }
    });
  }

  bool is_retired(SubjectId subject) {
    const auto [entry, is_new] = retired_.try_emplace(subject);
    hl_losses losses{};
    if (is_new)
      entry->second =
          bpf_map_lookup_elem(bpf_map__fd(programs_.maps.losses), &subject, &losses) == -ENOENT;
    return entry->second;
  }

  const collector_bpf& programs_;
  bool retires_;
  Counters::BySubject counts_;
  std::unordered_map<SubjectId, bool> retired_;
  std::vector<MapUse> walked_;
};

}  // namespace

SubjectId Counters::add_subject() const {
  const SubjectId subject = __atomic_add_fetch(&programs_.bss->last_subject, 1, __ATOMIC_RELAXED);
  const hl_losses none{};
  if (bpf_map_update_elem(bpf_map__fd(programs_.maps.losses), &subject, &none, BPF_NOEXIST) != 0) {
    throw Error{"{} (at most {} processes can be counted at once)", reason(errno),
                int{HL_MAX_PROCESSES}};
  }
  return subject;
}

Counters::BySubject Counters::harvest(const std::set<SubjectId>& subjects, bool is_last,
                                      bool retires) const {
  walked_.clear();
  if (subjects.empty()) return {};
  Harvest pass{programs_, subjects, retires};
  BySubject counts = pass.gather(is_last);
  if (!is_last) walked_ = pass.walked();
  for (const auto& [subject, spans] : dropped_spans_) {
    if (subjects.contains(subject)) counts[subject].losses.begins_dropped += spans;
  }
  for (const auto& [subject, by_event] : cut_spans_) {
    if (subjects.contains(subject)) counts[subject].cut_spans = by_event;
  }
  return counts;
}

Counters::BySubject Counters::read(const std::set<SubjectId>& subjects) const {
  return harvest(subjects, false, false);
}

RawCounts Counters::read_row(SubjectId subject, EventId event, std::uint64_t labels) const {
  RawCounts counts;
  const hl_row_key key{labels, subject, event, 0};
  hl_row row{};
  if (labels == HL_OVERFLOW_ROW ||
      bpf_map_lookup_elem(bpf_map__fd(programs_.maps.rows), &key, &row) != 0)
    return counts;
  counts.rows[{event, labels}].totals = row;
  for (const __u64 value : row.values) {
    const hl_text_key text_key{value, subject, 0};
    hl_text text{};
    if (value != 0 && bpf_map_lookup_elem(bpf_map__fd(programs_.maps.texts), &text_key, &text) == 0)
      counts.texts[value] = spell_text(text);
  }
  return counts;
}

Counters::BySubject Counters::read_last(const std::set<SubjectId>& subjects) const {
  return harvest(subjects, true, false);
}

Counters::BySubject Counters::take(const std::set<SubjectId>& subjects) {
  BySubject counts = harvest(subjects, true, true);
  for (const SubjectId subject : subjects) {
    dropped_spans_.erase(subject);
    cut_spans_.erase(subject);
  }
  return counts;
}

std::uint64_t Counters::unowned_ring_full() const {
  return __atomic_load_n(&programs_.bss->unowned_ring_full, __ATOMIC_RELAXED);
}

std::uint64_t Counters::unowned_map_full() const {
  return __atomic_load_n(&programs_.bss->unowned_map_full, __ATOMIC_RELAXED);
}

void Counters::drop_span(const hl_span_key& key) {
  if (erase_span(programs_, key)) ++dropped_spans_[key.subject];
}

Counters::FirstNotes Counters::notes_of_first_threads() const {
  FirstNotes found;
  for_each_entry<hl_note_key, hl_note>(
      programs_.maps.notes, [&found](const hl_note_key& key, const hl_note& note) {
        if (note.is_of_first_thread != 0)
          found[{key.subject, static_cast<EventId>(note.event)}] = note.words[0];
      });
  return found;
}

void Counters::drop_open_spans(SubjectId subject) {
  for_each_entry<hl_span_key, hl_span>(programs_.maps.spans,
                                       [&](const hl_span_key& key, const hl_span&) {
                                         if (key.subject == subject) drop_span(key);
                                       });
  drop_notes(programs_,
             [subject](const hl_note_key& key, const hl_note&) { return key.subject == subject; });
  drop_call_clocks(programs_, [subject](const hl_span_key& key, const hl_call_clock&) {
    return key.subject == subject;
  });
}

void Counters::drop_open_spans(SubjectId subject, EventId event) {
  const bpf_map* const spans = programs_.maps.spans;
  std::uint64_t& cut = cut_spans_[subject][event];
  for_each_entry<hl_span_key, hl_span>(spans, [&](const hl_span_key& key, const hl_span& span) {
    if (key.subject != subject || key.event != event) return;
    erase_span(programs_, key);
    if (span.start_ns != 0 && span.row != HL_NO_ROW) ++cut;
  });
  drop_notes(programs_, [&](const hl_note_key& key, const hl_note& note) {
    return key.subject == subject && note.event == event;
  });
  drop_call_clocks(programs_, [&](const hl_span_key& key, const hl_call_clock&) {
    return key.subject == subject && key.event == event;
  });
}

void Counters::forget_coroutines(const std::set<int>& pids) const {
  const bpf_map* const stacks = programs_.maps.current_stacks;
  for_each_entry<std::uint32_t, hl_current_stack>(
      stacks, [&](const std::uint32_t& thread, const hl_current_stack& current) {
        if (pids.contains(static_cast<int>(current.pid)))
          bpf_map_delete_elem(bpf_map__fd(stacks), &thread);
      });
}

void Counters::evict_spans(Clock::time_point now) {
  struct OpenSpan {
    std::uint64_t start_ns;
    hl_span_key key;
    CallStack stack;  // if it is a call
  };
  std::map<std::pair<SubjectId, EventId>, std::vector<OpenSpan>> by_event;
  for_each_entry<hl_span_key, hl_span>(
      programs_.maps.spans, [&by_event](const hl_span_key& key, const hl_span& span) {
        by_event[{key.subject, key.event}].push_back({span.start_ns, key, stack_of(span.call)});
      });
  if (by_event.empty()) return;
  auto& spans = std::ranges::max_element(by_event, {}, [](const auto& entry) {
                  return entry.second.size();
                })->second;
  std::ranges::sort(spans, {}, &OpenSpan::start_ns);
  const hl_span_key oldest = spans.front().key;
  // A repeat offender is barred first, or it would take the room as fast as that is made.
  if (programs_.rodata->shares_tables != 0 && oldest.subject == last_evicted_)
    __atomic_store_n(&programs_.bss->untimed_subject, oldest.subject, __ATOMIC_RELAXED);
  last_evicted_ = oldest.subject;
  last_eviction_ = now;
  spans.resize(spans.size() / 2);
  std::set<CallStack> stacks;
  for (const OpenSpan& span : spans) stacks.insert(span.stack);
  // Without the ends of their outer calls, these stacks would never climb back out. This comes
  // first, since they may reach those ends while the spans are being dropped.
  drop_call_clocks(programs_, [&](const hl_span_key& key, const hl_call_clock&) {
    return key.slot == HL_NO_ROW && key.subject == oldest.subject && key.event == oldest.event &&
           stacks.contains(stack_of(key));
  });
  for (const OpenSpan& span : spans) drop_span(span.key);
}

// Those that have stood still for longest are likely of stacks that ended in mid-call.
void Counters::evict_call_clocks() {
  std::vector<std::uint64_t> times;
  for_each_entry<hl_span_key, hl_call_clock>(
      programs_.maps.call_clocks, [&times](const hl_span_key&, const hl_call_clock& clock) {
        times.push_back(clock.counted_ns);
      });
  if (times.size() < HL_MAX_CALL_CLOCKS / 2) return;
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, middle);
  drop_call_clocks(programs_, [middle](const hl_span_key&, const hl_call_clock& clock) {
    return clock.counted_ns < *middle;
  });
}

void Counters::make_room_for_spans(Clock::time_point now) {
  if (__atomic_exchange_n(&programs_.bss->call_clocks_full, 0, __ATOMIC_RELAXED) != 0)
    evict_call_clocks();
  if (now - last_eviction_ >= 1min) {
    last_evicted_ = 0;
    __atomic_store_n(&programs_.bss->untimed_subject, 0, __ATOMIC_RELAXED);
  }
  if (__atomic_load_n(&programs_.bss->spans_full, __ATOMIC_RELAXED) == 0) return;
  evict_spans(now);
  // Begins that found the table full meanwhile do not call for a second eviction.
  __atomic_store_n(&programs_.bss->spans_full, 0, __ATOMIC_RELAXED);
}

std::vector<MapUse> Counters::use() const {
  const auto& maps = programs_.maps;
  std::vector<MapUse> use = walked_;
  if (use.empty()) {
    use = {use_of<hl_row_key, hl_row>(maps.rows), use_of<hl_row_key, hl_octave>(maps.histograms),
           use_of<hl_text_key, hl_text>(maps.texts)};
  }
  use.push_back(use_of<hl_span_key, hl_span>(maps.spans));
  use.push_back(use_of<SubjectId, hl_losses>(maps.losses));
  use.push_back(use_of<std::uint32_t, hl_process>(maps.followed));
  if (programs_.rodata->max_call_rows_per_event != 0)
    use.push_back(use_of<hl_span_key, hl_call_clock>(maps.call_clocks));
  return use;
}

}  // namespace hookline
