#include "kernel/counters.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/error.h"

namespace hookline {
namespace {

template <typename Key, typename Value, typename Visitor>
void for_each_entry(int map, Visitor visit) {
  constexpr std::uint32_t batch_size = 256;
  std::vector<Key> keys(batch_size);
  std::vector<Value> values(batch_size);
  std::uint64_t position = 0;
  for (void* from = nullptr;; from = &position) {
    std::uint32_t count = batch_size;
    const int result =
        bpf_map_lookup_batch(map, from, &position, keys.data(), values.data(), &count, nullptr);
    if (result != 0 && result != -ENOENT) throw Error{"cannot read a BPF map: {}", reason(-result)};
    for (std::uint32_t index = 0; index < count; ++index) visit(keys[index], values[index]);
    if (result != 0) return;
  }
}

template <typename Key, typename Value>
void erase_subjects(int map, const std::set<SubjectId>& subjects) {
  for_each_entry<Key, Value>(map, [&](const Key& key, const Value&) {
    if (subjects.contains(key.subject)) bpf_map_delete_elem(map, &key);
  });
}

}  // namespace

std::uint64_t middle_of_bucket(unsigned octave, unsigned sub_bucket) {
  if (octave == 0) return sub_bucket;
  const std::uint64_t width = std::uint64_t{1} << (octave - 1);
  return (HL_SUB_BUCKETS + sub_bucket) * width + width / 2;
}

SubjectId Counters::add_subject() {
  const SubjectId subject = ++last_subject_;
  const hl_losses none{};
  if (bpf_map_update_elem(maps_.losses, &subject, &none, BPF_NOEXIST) != 0) {
    throw Error{"{} (at most {} processes can be counted at once)", reason(errno),
                int{HL_MAX_PROCESSES}};
  }
  return subject;
}

std::map<SubjectId, RawCounts> Counters::read(const std::set<SubjectId>& subjects) const {
  std::map<SubjectId, RawCounts> counts;
  for (const SubjectId subject : subjects)
    bpf_map_lookup_elem(maps_.losses, &subject, &counts[subject].losses);
  if (subjects.empty()) return counts;

  for_each_entry<hl_row_key, hl_row>(maps_.rows, [&](const hl_row_key& key, const hl_row& row) {
    if (subjects.contains(key.subject))
      counts[key.subject].rows[{key.event, key.labels}].totals = row;
  });
  for_each_entry<hl_row_key, hl_octave>(
      maps_.histograms, [&](const hl_row_key& key, const hl_octave& octave) {
        if (!subjects.contains(key.subject)) return;
        auto& durations = counts[key.subject].rows[{key.event, key.labels}].durations;
        for (unsigned bucket = 0; bucket < HL_SUB_BUCKETS; ++bucket) {
          if (octave.counts[bucket] != 0)
            durations[middle_of_bucket(key.octave, bucket)] = octave.counts[bucket];
        }
      });
  for_each_entry<hl_text_key, hl_text>(
      maps_.texts, [&](const hl_text_key& key, const hl_text& text) {
        if (!subjects.contains(key.subject)) return;
        std::string& kept = counts[key.subject].texts[key.hash];
        kept.assign(text.bytes, std::min<size_t>(text.length, HL_MAX_TEXT));
        if (text.length > HL_MAX_TEXT) kept += "…";
      });
  return counts;
}

void Counters::erase(const std::set<SubjectId>& subjects) const {
  erase_subjects<hl_row_key, hl_row>(maps_.rows, subjects);
  erase_subjects<hl_row_key, hl_octave>(maps_.histograms, subjects);
  erase_subjects<hl_text_key, hl_text>(maps_.texts, subjects);
  erase_subjects<hl_span_key, hl_span>(maps_.spans, subjects);
  for (const SubjectId subject : subjects) bpf_map_delete_elem(maps_.losses, &subject);
}

void Counters::evict_spans() const {
  struct OpenSpan {
    std::uint64_t start_ns;
    hl_span_key key;
  };
  std::map<std::pair<SubjectId, std::uint64_t>, std::vector<OpenSpan>> by_event;
  for_each_entry<hl_span_key, hl_span>(
      maps_.spans, [&by_event](const hl_span_key& key, const hl_span& span) {
        by_event[{key.subject, key.event}].push_back({span.start_ns, key});
      });
  if (by_event.empty()) return;
  auto& spans = std::ranges::max_element(by_event, {}, [](const auto& entry) {
                  return entry.second.size();
                })->second;
  std::ranges::sort(spans, {}, &OpenSpan::start_ns);
  spans.resize(spans.size() / 2);
  for (const OpenSpan& span : spans) bpf_map_delete_elem(maps_.spans, &span.key);
}

}  // namespace hookline
