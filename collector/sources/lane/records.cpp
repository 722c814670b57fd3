#include "sources/lane/records.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "adapters/hook_rule.h"
#include "base/error.h"
#include "kernel/counters.h"

namespace hookline {
namespace {

constexpr size_t word_bytes = sizeof(std::uint64_t);
constexpr size_t max_lane_hooks = 16'384;
constexpr std::uint64_t last_octave = 60;
// No real counter comes near it, and under it a sum of two cannot overflow.
constexpr std::uint64_t counter_limit = std::uint64_t{1} << 62U;

constexpr std::array<std::uint64_t, HOOKLINE_LANE_FIXED_BOUNDS> lane_bounds_ns{
    HOOKLINE_LANE_FIXED_BOUNDS_NS};
static_assert(lane_bounds_ns == std::array<std::uint64_t, HL_FIXED_BOUNDS>{HL_FIXED_BOUNDS_NS});
static_assert(HOOKLINE_LANE_MAX_TEXT == HL_MAX_TEXT &&
              sizeof(hookline_lane_octave::counts) == sizeof(hl_octave));
static_assert(offsetof(hookline_lane_header, state) == 80 &&
              offsetof(hookline_lane_header, tick) % 64 == 0 &&
              sizeof(hookline_lane_header) <= HOOKLINE_LANE_CHUNK_BYTES);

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
    const auto header = take<hookline_lane_header>();
    require(header.magic == HOOKLINE_LANE_MAGIC && header.version == HOOKLINE_LANE_VERSION &&
            header.features == 0 && end_ % HOOKLINE_LANE_CHUNK_BYTES == 0);
    records_.uncounted = gain(offsetof(hookline_lane_header, uncounted));
    records_.left_to_twin = gain(offsetof(hookline_lane_header, left_to_twin));
    records_.ends_without_begin = gain(offsetof(hookline_lane_header, ends_without_begin));
    records_.unbucketed = gain(offsetof(hookline_lane_header, unbucketed));
    records_.clock_denied = gain(offsetof(hookline_lane_header, clock_denied));
    records_.doubtful_calls = gain(offsetof(hookline_lane_header, doubtful_calls));
    first_gauge_round_ = in_baseline(offsetof(hookline_lane_header, gauge_round));

    find_records(header.records);
    std::vector<Found*> by_serial(found_.size());
    std::ranges::transform(found_, by_serial.begin(), [](Found& record) { return &record; });
    std::ranges::sort(by_serial, {}, [](const Found* record) { return record->head.serial; });
    for (Found* record : by_serial) decode_record(*record);
    return std::move(records_);
  }

 private:
  struct Found {
    hookline_lane_record head;
    std::uint32_t offset;
    std::uint32_t index = no_record;  // among those of its kind, once it is decoded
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

  // These three are of a word of the current record.
  [[nodiscard]] std::uint64_t in_baseline(size_t offset) const {
    const size_t word = (start_ + offset) / word_bytes;
    return word < baseline_.size() ? baseline_[word] : 0;
  }

  // A sum may wrap round.
  [[nodiscard]] std::uint64_t change(size_t offset) const {
    return words_[(start_ + offset) / word_bytes] - in_baseline(offset);
  }

  // A counter does not.
  [[nodiscard]] std::uint64_t gain(size_t offset) const {
    const std::uint64_t gained = change(offset);
    require(gained < counter_limit);
    return gained;
  }

  // Takes a tally that has only counters behind its head.
  template <typename Tally>
  void add_gains(Tally& total) {
    take<Tally>();
    for (size_t offset = sizeof total.head; offset < sizeof total; offset += word_bytes) {
      auto& counter = *reinterpret_cast<std::uint64_t*>(reinterpret_cast<char*>(&total) + offset);
      require((counter += gain(offset)) < counter_limit);
    }
  }

  // A record that was begun after the copy was may refer to one that the copy lacks.
  void find_records(std::uint64_t last_serial) {
    for (size_t chunk = HOOKLINE_LANE_CHUNK_BYTES; chunk < words_.size() * word_bytes;
         chunk += HOOKLINE_LANE_CHUNK_BYTES) {
      const std::uint64_t used = words_[chunk / word_bytes];
      start_ = chunk;
      require(used <= HOOKLINE_LANE_CHUNK_BYTES && used % word_bytes == 0);
      end_ = chunk + used;
      for (start_ += word_bytes; start_ < end_;) {
        next_ = start_;
        const auto head = take<hookline_lane_record>();
        require(head.kind != 0 && head.kind <= HOOKLINE_LANE_LAST_KIND && head.serial != 0 &&
                head.bytes >= sizeof head && head.bytes % word_bytes == 0 &&
                head.bytes <= end_ - start_);
        if (head.serial <= last_serial)
          found_.push_back({head, static_cast<std::uint32_t>(start_)});
        start_ += head.bytes;
      }
    }
  }

  [[nodiscard]] std::uint32_t index_of(std::uint32_t offset,
                                       std::initializer_list<int> kinds) const {
    const auto found = std::ranges::lower_bound(found_, offset, {}, &Found::offset);
    require(found != found_.end() && found->offset == offset && found->index != no_record &&
            std::ranges::count(kinds, found->head.kind) != 0);
    return found->index;
  }

  [[nodiscard]] std::uint32_t any_row_at(std::uint32_t offset) const {
    return index_of(offset, {HOOKLINE_LANE_ROW, HOOKLINE_LANE_END_ROW, HOOKLINE_LANE_OVERFLOW_ROW});
  }

  // A later release may have kinds that this one can do without.
  void decode_record(Found& record) {
    const hookline_lane_record& head = record.head;
    next_ = start_ = record.offset;
    end_ = start_ + head.bytes;
    switch (head.kind) {
      case HOOKLINE_LANE_HOOK: record.index = decode_hook(); break;
      case HOOKLINE_LANE_ROW:
      case HOOKLINE_LANE_END_ROW:
      case HOOKLINE_LANE_OVERFLOW_ROW: record.index = decode_row(); break;
      case HOOKLINE_LANE_PATH:
      case HOOKLINE_LANE_CUT_PATH: record.index = decode_path(head); break;
      case HOOKLINE_LANE_TOTALS: return decode_totals(records_.rows[any_row_at(head.parent)]);
      case HOOKLINE_LANE_CALLS:
        return add_gains(
            records_.paths[index_of(head.parent, {HOOKLINE_LANE_PATH, HOOKLINE_LANE_CUT_PATH})]
                .totals);
      case HOOKLINE_LANE_OCTAVE: return decode_octave(any_row_at(head.parent));
      case HOOKLINE_LANE_FIXED: return decode_fixed(any_row_at(head.parent));
      case HOOKLINE_LANE_LEVELS: return decode_levels(any_row_at(head.parent));
      default: break;
    }
  }

  std::uint32_t decode_hook() {
    take<hookline_lane_record>();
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
    return entry->second;
  }

  std::uint32_t decode_row() {
    const auto head = take<hookline_lane_record>();
    const bool is_end = head.kind == HOOKLINE_LANE_END_ROW;
    LaneRecords::Row row{.is_overflow = head.kind == HOOKLINE_LANE_OVERFLOW_ROW};
    if (is_end) row.begin = index_of(head.parent, {HOOKLINE_LANE_ROW});
    row.hook = is_end ? records_.rows[row.begin].hook : index_of(head.parent, {HOOKLINE_LANE_HOOK});
    for (const FieldSchema& field : records_.hooks[row.hook].fields) {
      if (row.is_overflow || !is_label(field.type, field.flags) ||
          (field.part() == HOOKLINE_PART_END) != is_end)
        continue;
      LaneLabel& label = row.labels.emplace_back(LaneLabel{{}, take<std::uint64_t>()});
      if (is_text(field.type))
        label.text = take_bytes(std::min(label.number, HOOKLINE_LANE_MAX_TEXT));
    }
    records_.rows.push_back(std::move(row));
    return static_cast<std::uint32_t>(records_.rows.size() - 1);
  }

  void decode_totals(LaneRecords::Row& row) {
    add_gains(row.totals);
    row.sums.resize(static_cast<size_t>(std::ranges::count(
        records_.hooks[row.hook].fields, int{HOOKLINE_TYPE_AMOUNT}, &FieldSchema::type)));
    for (std::uint64_t& sum : row.sums) {
      take_bytes(word_bytes);
      sum += change(next_ - word_bytes - start_);
    }
  }

  std::uint32_t decode_path(const hookline_lane_record& head) {
    LaneRecords::Path path{
        .row = index_of(head.parent, {HOOKLINE_LANE_ROW, HOOKLINE_LANE_OVERFLOW_ROW}),
        .is_cut = head.kind == HOOKLINE_LANE_CUT_PATH,
        .is_recursive = (head.detail & HOOKLINE_LANE_RECURSIVE) != 0};
    require(is_method_hook(records_.hooks[records_.rows[path.row].hook]));
    if (const std::uint32_t caller = head.detail & ~HOOKLINE_LANE_RECURSIVE; caller != 0)
      path.caller = index_of(caller, {HOOKLINE_LANE_PATH});
    depths_.push_back(path.caller == no_record ? 1 : depths_[path.caller] + 1);
    require(depths_.back() <= (path.is_cut ? 1 : HOOKLINE_LANE_MAX_PATH_DEPTH));
    records_.paths.push_back(path);
    return static_cast<std::uint32_t>(records_.paths.size() - 1);
  }

  void decode_octave(std::uint32_t row) {
    const auto octave = take<hookline_lane_octave>();
    require(octave.head.detail <= last_octave);
    for (unsigned bucket = 0; bucket < HL_SUB_BUCKETS; ++bucket) {
      const std::uint64_t count =
          gain(offsetof(hookline_lane_octave, counts) + bucket * word_bytes);
      if (count == 0) continue;
      records_.rows[row].max_ns = std::max(records_.rows[row].max_ns, octave.max_ns);
      if (!fixed_buckets_)
        records_.buckets.push_back({row, middle_of_bucket(octave.head.detail, bucket), count});
    }
  }

  void decode_fixed(std::uint32_t row) {
    take<hookline_lane_fixed>();
    for (size_t bucket = 0; fixed_buckets_ && bucket <= lane_bounds_ns.size(); ++bucket) {
      const std::uint64_t count = gain(offsetof(hookline_lane_fixed, counts) + bucket * word_bytes);
      if (count == 0) continue;
      records_.buckets.push_back(
          {row, bucket < lane_bounds_ns.size() ? lane_bounds_ns.at(bucket) : UINT64_MAX, count});
    }
  }

  void decode_levels(std::uint32_t row) {
    const auto record = take<hookline_lane_levels>();
    LaneRecords::Levels found{row, static_cast<hookline_part>(record.head.detail % 2),
                              record.order};
    for (const FieldSchema& field : records_.hooks[records_.rows[row].hook].fields) {
      if (field.type == HOOKLINE_TYPE_LEVEL && field.part() == found.part)
        found.levels.push_back(take<hookline_lane_level>());
    }
    if (record.head.detail / 2 >= first_gauge_round_ &&
        change(offsetof(hookline_lane_levels, order)) != 0)
      records_.levels.push_back(std::move(found));
  }

  std::span<const std::uint64_t> words_;
  std::span<const std::uint64_t> baseline_;
  bool fixed_buckets_;
  std::uint64_t first_gauge_round_ = 0;
  size_t start_ = 0;  // these three are offsets, in and around the current record
  size_t next_ = 0;
  size_t end_ = 0;
  LaneRecords records_;
  std::vector<Found> found_;           // by offset
  std::vector<std::uint32_t> depths_;  // of the paths
  std::unordered_map<std::string_view, std::uint32_t> hooks_;
};

}  // namespace

bool LaneRecords::has_sampled_calls() const {
  return std::ranges::any_of(
      paths, [](const Path& path) { return path.totals.timed < path.totals.ended; });
}

LaneRecords decode_lane(std::span<const std::uint64_t> words,
                        std::span<const std::uint64_t> baseline, bool fixed_buckets) {
  return Decoder{words, baseline, fixed_buckets}.decode();
}

}  // namespace hookline
