// The runtime's events come with no names for their fields, so their layouts are known here. A
// later version of an event only adds fields at its end.
#include "runtimes/dotnet/events.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/text.h"

namespace hookline::dotnet {
namespace {

enum EventNumber : std::uint32_t {
  gc_start = 1,
  gc_end = 2,
  heap_stats = 4,
  restart_begin = 7,
  suspend_end = 8,
  suspend_begin = 9,
  exception_thrown = 80,
  contention_start = 81,
  contention_stop = 91,
  method_load = 143,
  jitting_started = 145,
  assembly_load = 154
};

constexpr size_t max_open_spans = 16384;

// These three are in the order of the runtime's numbers.
constexpr auto causes = std::to_array<std::string_view>(
    {"AllocSmall", "Induced", "LowMemory", "Empty", "AllocLarge", "OutOfSpaceSOH", "OutOfSpaceLOH",
     "InducedNotForced", "Internal", "InducedLowMemory", "InducedCompacting", "LowMemoryHost",
     "PMFullGC", "LowMemoryHostBlocking", "BGCTuningSOH", "BGCTuningLOH", "BGCStepping",
     "InducedAggressive"});
constexpr auto suspensions = std::to_array<std::string_view>(
    {"SuspendOther", "SuspendForGC", "SuspendForAppDomainShutdown", "SuspendForCodePitching",
     "SuspendForShutdown", "SuspendForDebugger", "SuspendForGCPrep", "SuspendForDebuggerSweep"});
constexpr auto generations =
    std::to_array<std::string_view>({"gen0", "gen1", "gen2", "loh", "poh"});

std::string name_among(std::span<const std::string_view> names, std::uint32_t number) {
  return number < names.size() ? std::string{names[number]} : std::to_string(number);
}

std::string_view bytes_from(const PipeEvent& event, size_t offset) {
  return std::string_view{event.payload}.substr(std::min(offset, event.payload.size()));
}

template <typename Value>
Value field(const PipeEvent& event, size_t offset = 0) {
  return record_as<Value>(bytes_from(event, offset));
}

std::string text_field(const PipeEvent& event, size_t offset = 0) {
  std::string_view bytes = bytes_from(event, offset);
  return take_utf16_text(bytes);
}

class RuntimeEvents : public Translator {
 public:
  RuntimeEvents(EventTally& tally, bool saw_start) : tally_{tally} {
    if (saw_start) last_collection_ = 0;
    tally_.add_losses({.unwatched = 0});
  }

  void take(const PipeEvent& event) override {
    constexpr size_t name_in_assembly = 28;
    switch (event.id) {
      case gc_start: return begin_collection(event);
      case gc_end: return end({EventKind::gc, field<std::uint32_t>(event), 0}, event);
      case heap_stats: return read_heap(event);
      case suspend_begin: return ask_for_pause(event);
      case suspend_end: return begin_pause(event);
      case restart_begin: return end_pause(event);
      case exception_thrown:
        return tally_.add(
            {EventKind::exception, {{"type", text_field(event)}}, event.thread, event.time});
      case assembly_load: {
        const std::string name = text_field(event, name_in_assembly);
        return tally_.add({EventKind::class_load,
                           {{"class", name.substr(0, name.find(','))}},
                           event.thread,
                           event.time});
      }
      case contention_start:
      case contention_stop: {
        // The runtime's own locks have a flag.
        if (field<std::uint8_t>(event) != 0) return;
        const SpanKey key{EventKind::lock_wait, 0, event.thread};
        return event.id == contention_start ? begin(key, {}, event) : end(key, event);
      }
      case jitting_started:
        return begin({EventKind::compile, field<std::uint64_t>(event), event.thread}, {}, event);
      case method_load: {
        // Code that was compiled ahead of time is loaded too.
        const SpanKey key{EventKind::compile, field<std::uint64_t>(event), event.thread};
        if (open_.contains(key)) end(key, event);
        return;
      }
      default: return;
    }
  }

  void end_stream(Clock::time_point until, bool has_exited) override {
    for (const auto& [key, span] : std::exchange(open_, {}))
      tally_.add_unended(span, until, has_exited);
    // Several threads may be waiting to stop the program, but it is stopped only once.
    if (!pause_ && !requests_.empty()) pause_ = requests_.begin()->second;
    if (pause_) tally_.add_unended(*pause_, until, has_exited);
    pause_.reset();
    requests_.clear();
    is_after_gap_ = true;
  }

 private:
  // A span is known by a number of the runtime's, by its thread, or by both.
  using SpanKey = std::tuple<EventKind, std::uint64_t, std::uint64_t>;

  void begin(const SpanKey& key, Labels labels, const PipeEvent& event) {
    auto stale = open_.size() < max_open_spans ? open_.extract(key) : open_.extract(open_.begin());
    if (stale) tally_.add_unended(stale.mapped(), event.time, false);
    open_[key] = {std::get<EventKind>(key), std::move(labels), event.thread, event.time};
  }

  void end(const SpanKey& key, const PipeEvent& event) {
    auto span = open_.extract(key);
    if (!span) return tally_.add_stray_end(std::get<EventKind>(key));
    span.mapped().duration = event.time - span.mapped().from;
    tally_.add(std::move(span.mapped()));
  }

  // Collections are numbered from 1, which tells how many a gap in the streams has cost.
  void begin_collection(const PipeEvent& event) {
    const auto [number, generation, cause] = field<std::array<std::uint32_t, 3>>(event);
    if (std::exchange(is_after_gap_, false) && last_collection_ && number > *last_collection_)
      tally_.add_losses({.unwatched = number - *last_collection_ - 1});
    last_collection_ = std::max(number, last_collection_.value_or(0));
    if (pause_ && pause_->kind == EventKind::gc_pause) pause_->cause = name_among(causes, cause);
    const std::pair collector{"collector", name_among(generations, generation)};
    begin({EventKind::gc, number, 0}, {collector}, event);
    tally_.add({EventKind::gc_cause,
                {collector, {"cause", name_among(causes, cause)}},
                event.thread,
                event.time});
  }

  void read_heap(const PipeEvent& event) {
    constexpr std::array<size_t, generations.size()> offsets{0, 16, 32, 48, 94};
    constexpr std::uint64_t any_real_size = UINT64_MAX >> 4U;
    std::int64_t whole = 0;
    for (size_t at = 0; at < offsets.size(); ++at) {
      const auto size =
          static_cast<std::int64_t>(field<std::uint64_t>(event, offsets.at(at)) & any_real_size);
      tally_.add_reading(heap_after_gc_bytes, {{"pool", std::string{generations.at(at)}}}, size,
                         event.time);
      whole += size;
    }
    tally_.add_reading(heap_after_gc_bytes, {}, whole, event.time);
  }

  void ask_for_pause(const PipeEvent& event) {
    const std::string reason = name_among(suspensions, field<std::uint32_t>(event));
    if (requests_.size() >= max_open_spans) requests_.clear();
    requests_[event.thread] =
        reason.starts_with("SuspendForGC")
            ? Occurrence{EventKind::gc_pause, {}, event.thread, event.time}
            : Occurrence{EventKind::vm_pause, {{"operation", reason}}, event.thread, event.time};
    requests_[event.thread].cause = reason;
  }

  // A thread can ask during another's pause. No time may count twice.
  void begin_pause(const PipeEvent& event) {
    auto request = requests_.extract(event.thread);
    if (!request) return;
    if (pause_) tally_.add_unended(*pause_, pause_->from, false);
    pause_ = std::move(request.mapped());
    pause_->from = std::max(pause_->from, last_pause_end_);
  }

  // Under the server collector, another thread may end it.
  void end_pause(const PipeEvent& event) {
    last_pause_end_ = event.time;
    if (!pause_) return tally_.add_stray_end(EventKind::gc_pause);
    pause_->duration = event.time - pause_->from;
    tally_.add(std::exchange(pause_, std::nullopt).value());
  }

  EventTally& tally_;
  std::map<SpanKey, Occurrence> open_;
  std::map<std::uint64_t, Occurrence> requests_;  // for a pause, by thread
  std::optional<Occurrence> pause_;
  Clock::time_point last_pause_end_;
  std::optional<std::uint32_t> last_collection_;
  bool is_after_gap_ = true;
};

}  // namespace

Subscription subscribe(const TallySettings& settings, std::string_view version) {
  constexpr std::uint64_t of_collector = 0x1;
  constexpr std::uint32_t informational = 4;
  constexpr std::uint32_t verbose = 5;  // which adds an event for each 100 KB that is allocated
  const std::map<EventKind, std::uint64_t> other_keywords{{EventKind::class_load, 0x8},
                                                          {EventKind::compile, 0x10},
                                                          {EventKind::lock_wait, 0x4000},
                                                          {EventKind::exception, 0x8000}};
  std::uint64_t keywords = settings.gauges.empty() ? 0 : of_collector;
  for (const auto& [kind, is_span] : settings.wanted)
    keywords |= other_keywords.contains(kind) ? other_keywords.at(kind) : of_collector;
  const int major = parse_integer<int>(version.substr(0, version.find('.'))).value_or(0);
  return {"Microsoft-Windows-DotNETRuntime", keywords,
          settings.wanted.contains(EventKind::compile) ? verbose : informational, major >= 9};
}

std::unique_ptr<Translator> make_translator(EventTally& tally, bool saw_start) {
  return std::make_unique<RuntimeEvents>(tally, saw_start);
}

}  // namespace hookline::dotnet
