#include "sources/lane/records.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

#include "base/error.h"
#include "kernel/counters.h"

namespace hookline {
namespace {

using lane::Kind;

constexpr size_t word_bytes = sizeof(std::uint64_t);
constexpr size_t max_lane_hooks = 16'384;
constexpr std::uint64_t last_octave = 60;

static_assert(std::ranges::equal(lane::fixed_bounds_ns,
                                 std::array<std::uint64_t, HL_FIXED_BOUNDS>{HL_FIXED_BOUNDS_NS}));
static_assert(lane::max_text == HL_MAX_TEXT &&
              sizeof(lane::OctaveRecord::counts) == sizeof(hl_octave));

bool is_text(int type) {
  return type == HOOKLINE_TYPE_STRING || type == HOOKLINE_TYPE_C_STRING ||
         type == HOOKLINE_TYPE_SYMBOL;
}

class Decoder {
 public:
  Decoder(std::span<const std::uint64_t> words, std::span<const std::uint64_t> baseline,
          bool fixed_buckets)
      : words_{words}, baseline_{baseline}, fixed_buckets_{fixed_buckets} {}

  LaneRecords decode() {
    end_ = words_.size() * word_bytes;
    const auto header = take<lane::Header>();
    require(header.magic == lane::magic && header.version == HOOKLINE_LANE_VERSION &&
            header.features == 0 && end_ % lane::chunk_bytes == 0);
    records_.uncounted = gain(offsetof(lane::Header, uncounted));
    records_.left_to_twin = gain(offsetof(lane::Header, left_to_twin));
    records_.ends_without_begin = gain(offsetof(lane::Header, ends_without_begin));
    records_.unbucketed = gain(offsetof(lane::Header, unbucketed));
    records_.clock_denied = gain(offsetof(lane::Header, clock_denied));
    for (size_t chunk = lane::chunk_bytes; chunk < words_.size() * word_bytes;
         chunk += lane::chunk_bytes) {
      const std::uint64_t used = std::bit_cast<lane::ChunkHead>(words_[chunk / word_bytes]).bytes;
      start_ = chunk;
      require(used <= lane::chunk_bytes && used % word_bytes == 0);
      for (start_ += sizeof(lane::ChunkHead); start_ < chunk + used; start_ = end_)
        decode_record(chunk + used);
    }
    return std::move(records_);
  }

 private:
  struct Known {
    std::uint32_t offset;
    Kind kind;
    std::uint32_t index;
  };

  void require(bool holds) const {
    if (!holds) throw Error{"it has garbage at offset {:#x}", start_};
  }

  // From the current record, which has that many bytes left.
  std::string_view take_bytes(size_t size) {
    require(size <= end_ - next_);
    const std::string_view bytes{reinterpret_cast<const char*>(words_.data()) + next_, size};
    next_ += (size + word_bytes - 1) / word_bytes * word_bytes;
    return bytes;
  }

  template <typename Record>
  Record take() {
    Record record{};
    std::memcpy(&record, take_bytes(sizeof record).data(), sizeof record);
    return record;
  }

  // Of a word of the current record. A sum may wrap round.
  [[nodiscard]] std::uint64_t change(size_t offset) const {
    const size_t word = (start_ + offset) / word_bytes;
    return words_[word] - (word < baseline_.size() ? baseline_[word] : 0);
  }

  // A counter does not, and no real one comes near this limit, under which sums cannot overflow.
  [[nodiscard]] std::uint64_t gain(size_t offset) const {
    const std::uint64_t gained = change(offset);
    require(gained < std::uint64_t{1} << 62U);
    return gained;
  }

  [[nodiscard]] std::uint32_t index_of(std::uint32_t offset,
                                       std::initializer_list<Kind> kinds) const {
    const auto found = std::ranges::lower_bound(known_, offset, {}, &Known::offset);
    require(found != known_.end() && found->offset == offset &&
            std::ranges::count(kinds, found->kind) != 0);
    return found->index;
  }

  void remember(Kind kind, size_t index) {
    known_.push_back({static_cast<std::uint32_t>(start_), kind, static_cast<std::uint32_t>(index)});
  }

  void decode_record(size_t chunk_end) {
    next_ = start_;
    end_ = chunk_end;
    const auto head = take<lane::RecordHead>();
    require(head.bytes >= sizeof head && head.bytes % word_bytes == 0 &&
            head.bytes <= chunk_end - start_);
    next_ = start_;
    end_ = start_ + head.bytes;
    switch (head.kind) {
      case Kind::hook: return decode_hook();
      case Kind::row:
      case Kind::end_row:
      case Kind::overflow_row: return decode_row();
      case Kind::path:
      case Kind::cut_path: return decode_path();
      case Kind::octave:
      case Kind::fixed: return decode_buckets(head);
    }
    // A later release may have kinds that this one can do without.
    require(head.kind != Kind{} && static_cast<std::uint16_t>(head.kind) <= lane::last_kind);
  }

  void decode_hook() {
    take<lane::HookRecord>();
    const std::string_view bytes = take_bytes(end_ - next_);
    const auto [entry, is_new] = hooks_.try_emplace(bytes, records_.hooks.size());
    if (is_new) {
      std::optional<HookSchema> schema = decode_schema(bytes);
      require(schema.has_value());
      if (!schema->has(HOOKLINE_HOOK_HAS_LANE))
        throw Error{"a hook was compiled with headers older than 0.1.0; build it again"};
      if (hooks_.size() > max_lane_hooks)
        throw Error{"it has more than {} hooks, the limit", max_lane_hooks};
      records_.hooks.push_back(std::move(*schema));
    }
    remember(Kind::hook, entry->second);
  }

  void decode_row() {
    LaneRecords::Row row{take<lane::RowRecord>(), 0, no_record, {}, {}};
    lane::RowRecord& totals = row.totals;
    const Kind kind = totals.head.kind;
    if (kind == Kind::end_row) row.begin = index_of(totals.head.parent, {Kind::row});
    row.hook = kind == Kind::end_row ? records_.rows[row.begin].hook
                                     : index_of(totals.head.parent, {Kind::hook});
    totals.count = gain(offsetof(lane::RowRecord, count));
    totals.moved = gain(offsetof(lane::RowRecord, moved));
    totals.ended = gain(offsetof(lane::RowRecord, ended));
    totals.total_ns = gain(offsetof(lane::RowRecord, total_ns));
    const std::vector<FieldSchema>& fields = records_.hooks[row.hook].fields;
    for (const FieldSchema& field : fields) {
      if (field.type != HOOKLINE_TYPE_AMOUNT) continue;
      take_bytes(word_bytes);
      row.sums.push_back(change(next_ - word_bytes - start_));
    }
    for (const FieldSchema& field : fields) {
      if (kind == Kind::overflow_row || !is_label(field.type, field.flags) ||
          (field.part() == HOOKLINE_PART_END) != (kind == Kind::end_row))
        continue;
      LaneLabel& label = row.labels.emplace_back(LaneLabel{{}, take<std::uint64_t>()});
      if (is_text(field.type)) label.text = take_bytes(std::min(label.number, lane::max_text));
    }
    remember(kind, records_.rows.size());
    records_.rows.push_back(std::move(row));
  }

  void decode_path() {
    LaneRecords::Path path{take<lane::PathRecord>(), 0, no_record};
    lane::PathRecord& totals = path.totals;
    path.row = index_of(totals.head.parent, {Kind::row, Kind::overflow_row});
    require(is_method_hook(records_.hooks[records_.rows[path.row].hook]));
    if (totals.caller != 0) path.caller = index_of(totals.caller, {Kind::path});
    depths_.push_back(path.caller == no_record ? 1 : depths_[path.caller] + 1);
    require(depths_.back() <= (totals.head.kind == Kind::path ? lane::max_path_depth : 1));
    totals.calls = gain(offsetof(lane::PathRecord, calls));
    totals.ended = gain(offsetof(lane::PathRecord, ended));
    totals.timed = gain(offsetof(lane::PathRecord, timed));
    totals.weight = gain(offsetof(lane::PathRecord, weight));
    totals.total_ns = gain(offsetof(lane::PathRecord, total_ns));
    totals.cut_ns = gain(offsetof(lane::PathRecord, cut_ns));
    remember(totals.head.kind, records_.paths.size());
    records_.paths.push_back(path);
  }

  void decode_buckets(const lane::RecordHead& head) {
    const std::uint32_t row = index_of(head.parent, {Kind::row, Kind::end_row, Kind::overflow_row});
    const auto add = [&](size_t counts, size_t bucket, std::uint64_t nanoseconds) {
      if (const std::uint64_t count = gain(counts + bucket * word_bytes); count != 0)
        records_.buckets.push_back({row, nanoseconds, count});
    };
    if (head.kind == Kind::fixed) {
      const auto fixed = take<lane::FixedRecord>();
      for (size_t bucket = 0; fixed_buckets_ && bucket < std::size(fixed.counts); ++bucket)
        add(offsetof(lane::FixedRecord, counts), bucket,
            bucket < HL_FIXED_BOUNDS ? lane::fixed_bounds_ns[bucket] : UINT64_MAX);
      return;
    }
    const auto octave = take<lane::OctaveRecord>();
    require(octave.octave <= last_octave);
    for (unsigned bucket = 0; !fixed_buckets_ && bucket < HL_SUB_BUCKETS; ++bucket)
      add(offsetof(lane::OctaveRecord, counts), bucket,
          middle_of_bucket(static_cast<unsigned>(octave.octave), bucket));
  }

  std::span<const std::uint64_t> words_;
  std::span<const std::uint64_t> baseline_;
  bool fixed_buckets_;
  size_t start_ = 0;  // these three are offsets, in and around the current record
  size_t next_ = 0;
  size_t end_ = 0;
  LaneRecords records_;
  std::vector<Known> known_;
  std::vector<std::uint32_t> depths_;  // of the paths
  std::unordered_map<std::string_view, size_t> hooks_;
};

}  // namespace

bool is_method_hook(const HookSchema& hook) {
  return hook.provider == "vm" && hook.name == "method" && hook.has(HOOKLINE_HOOK_SPAN) &&
         hook.fields.size() == 1 && hook.fields[0].name == "name" &&
         hook.fields[0].type == HOOKLINE_TYPE_SYMBOL && hook.fields[0].flags == 0;
}

LaneRecords decode_lane(std::span<const std::uint64_t> words,
                        std::span<const std::uint64_t> baseline, bool fixed_buckets) {
  return Decoder{words, baseline, fixed_buckets}.decode();
}

}  // namespace hookline
