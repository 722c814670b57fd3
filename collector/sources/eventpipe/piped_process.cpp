#include "sources/eventpipe/piped_process.h"

#include <algorithm>
#include <thread>

#include "sources/uprobe/stream/stream.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using Stage = Pipe::Stage;

constexpr Nanoseconds longest_hold = 250ms;
// Tries thin out, and the search for a socket ends when the runtime has long finished starting.
constexpr Nanoseconds shortest_interval = 1ms;
constexpr Nanoseconds longest_interval = 1s;
constexpr Nanoseconds patience = 2s;
constexpr Nanoseconds longest_start = 10s;
// The runtime sends what it has every 100 ms, in many small writes, each of which could wake us.
constexpr Nanoseconds rest_after_few_bytes = 50ms;
constexpr size_t few_bytes = 16 << 10;
constexpr Nanoseconds silence_after_last_event = 250ms;
constexpr Nanoseconds shortest_wait_after_break = 10ms;
constexpr Nanoseconds longest_wait_after_break = 30s;

}  // namespace

PipeFigures::PipeFigures(const PipeKit& kit, std::uint32_t stream_subject)
    : subject{stream_subject},
      tally{kit.tally, [this, &kit](const Occurrence& event) {
              if (is_pause(event.kind) && event.duration >= Nanoseconds{slow_pause_ns})
                slow_pauses.add({event.kind, nanoseconds_at(event.from),
                                 static_cast<std::uint64_t>(event.duration->count()), event.cause});
              Stream* const stream = kit.context.hooks.stream;
              const Selection& selection = kit.context.settings.selection;
              const bool for_timeline =
                  selection.timeline != TimelineUse::never &&
                  (is_pause(event.kind) || event.kind == EventKind::class_load);
              if (stream != nullptr && (selection.streams || for_timeline) &&
                  !stream->add_event(subject,
                                     {event.kind, event.labels, static_cast<int>(event.thread),
                                      event.from, event.duration, for_timeline}) &&
                  selection.timeline != TimelineUse::outside_the_lane)  // nobody asked for that one
                tally.add_losses({.ring_full = 1});
            }} {}

PipedProcess::PipedProcess(const PipeKit& kit, Process& process, PipeFigures& figures,
                           bool saw_start, std::optional<std::uint64_t> heap_limit_address)
    : kit_{kit},
      process_{process},
      figures_{figures},
      translator_{kit.runtime.make_translator(figures.tally, saw_start)},
      heap_limit_address_{heap_limit_address},
      memory_{process.thread()},
      is_late_{saw_start} {
  if (kit.context.settings.event_pipe == EventPipeUse::never) {
    give_up("--event-pipe is off");
  } else {
    open();
  }
}

void PipedProcess::open() {
  pipe_.emplace(process_.pid(), kit_.runtime.subscribe(kit_.tally, figures_.version),
                kit_.context.settings.event_pipe == EventPipeUse::where_safe,
                [this](const PipeEvent& event) {
                  if (event.time < kit_.counted.from || event.time > kit_.counted.until) return;
                  last_event_at_ = event.time;
                  translator_->take(event);
                });
  dropped_ = 0;
  opened_at_ = next_try_ = Clock::now();
}

// Under `run` the process waits just before its first event, and its diagnostics server runs on.
void PipedProcess::on_scan(const Scan& scan) {
  const bool is_in_time =
      scan.moment == Moment::held && !kit_.runtime.has_begun_with(scan.mappings);
  was_not_ready_ = was_not_ready_ || scan.moment == Moment::running;
  if (pipe_ && !has_streamed_) advance();
  for (const Clock::time_point until = Clock::now() + longest_hold;
       is_in_time && is_about_to_stream() && Clock::now() < until; advance())
    std::this_thread::sleep_for(100us);
  if (pipe_ && !has_streamed_ && pipe_->stage() == Stage::searching &&
      (scan.moment == Moment::named || scan.moment == Moment::found))
    tell_why_not(why_not_yet());
}

bool PipedProcess::is_about_to_stream() const {
  return pipe_ && (pipe_->stage() == Stage::connected || pipe_->stage() == Stage::asked);
}

std::optional<int> PipedProcess::descriptor() const {
  const bool awaits_bytes = pipe_ && pipe_->stage() >= Stage::asked && !is_resting_;
  return awaits_bytes ? std::optional{pipe_->descriptor()} : std::nullopt;
}

Clock::time_point PipedProcess::next_deadline() const { return next_try_; }

void PipedProcess::advance_if_due(Clock::time_point now) {
  if (now < next_try_) return;
  // The PID of a process that has ended may be another's by now.
  if (!is_streaming() && !kit_.context.tracker.feed().contains(process_.pid())) {
    next_try_ = Clock::time_point::max();
    return;
  }
  if (!pipe_) open();
  advance();
}

size_t PipedProcess::advance() {
  if (!pipe_) return 0;
  const bool had_streamed = pipe_->has_streamed();
  size_t bytes = 0;
  std::string failure;
  try {
    bytes = pipe_->advance(process_.thread());
  } catch (const Error& error) {
    failure = error.what();
  }
  if (!had_streamed && pipe_->has_streamed()) on_streaming();
  if (bytes != 0) read_heap_limit();
  if (const std::uint64_t dropped = pipe_->reader().dropped(); dropped != dropped_)
    figures_.tally.add_losses({.unwatched = dropped - std::exchange(dropped_, dropped)});
  if (!failure.empty()) {
    give_up(failure);
  } else if (pipe_->stage() == Stage::closed) {
    on_closed();
  } else if (const Clock::time_point now = Clock::now(); is_streaming()) {
    if (bytes != 0) last_bytes_at_ = now;
    if (now >= last_bytes_at_ + silence_after_last_event) pipe_->reader().release_all();
    is_resting_ = bytes != 0 && bytes < few_bytes;
    next_try_ = is_resting_                      ? now + rest_after_few_bytes
                : pipe_->reader().holds_events() ? last_bytes_at_ + silence_after_last_event
                                                 : Clock::time_point::max();
  } else {
    const Nanoseconds age = now - opened_at_;
    if (age > patience || pipe_->lack()) tell_why_not(why_not_yet());
    if (age <= longest_start || pipe_->stage() != Stage::searching) {
      next_try_ = now + std::clamp(age / 4, shortest_interval, longest_interval);
    } else {
      next_try_ = pipe_->lack() ? now + longest_wait_after_break : Clock::time_point::max();
    }
  }
  return bytes;
}

bool PipedProcess::may_have_begun() const {
  return !process_.coverage().is_held() ||
         kit_.runtime.has_begun_with(read_mappings(process_.thread()));
}

void PipedProcess::on_streaming() {
  const Entry& entry = kit_.context.tracker.open_entry(process_, std::string{kit_.runtime.name});
  if (Stream* const stream = kit_.context.hooks.stream)
    stream->introduce(figures_.subject, {process_.pid(), entry.command, entry.runtime});
  process_.set_standing(Code::no_event_pipe, {});
  figures_.has_streamed = true;
  was_cut_ = false;
  if (std::exchange(has_streamed_, true)) {
    process_.tell(Code::interrupted,
                  "its stream of events broke, as it does when hookline is stopped or cannot keep "
                  "up, so the events until the next stream began are missing");
  } else if (is_late_ ? may_have_begun() : was_not_ready_) {
    process_.tell(Code::late_attach,
                  "it ran before its stream of events began, so its first events may be missing");
  }
}

// The collector may not have chosen it yet when the stream begins, and a program can change it.
void PipedProcess::read_heap_limit() {
  if (!heap_limit_address_) return;
  if (const std::int64_t limit = memory_.read<std::int64_t>(*heap_limit_address_).value_or(0);
      limit > 0)
    figures_.tally.add_reading(heap_limit_bytes, {}, limit, Clock::now());
}

// A runtime that exits ends its stream properly, and is gone before the next try.
void PipedProcess::on_closed() {
  const bool is_whole = pipe_->reader().is_whole();
  if (!pipe_->has_streamed()) tell_why_not("its socket was closed with no answer");
  if (pipe_->has_streamed()) was_cut_ = !is_whole;
  end_stream(is_whole && !is_stopping_);
  const Clock::time_point now = Clock::now();
  wait_after_break_ =
      now - opened_at_ > longest_wait_after_break
          ? shortest_wait_after_break
          : std::clamp(2 * wait_after_break_, shortest_wait_after_break, longest_wait_after_break);
  next_try_ = now + (is_whole ? patience : wait_after_break_);
}

void PipedProcess::end_stream(bool has_exited) {
  if (!pipe_) return;
  pipe_->reader().release_all();
  // Of a stream that broke, nothing is known after its last event.
  translator_->end_stream(
      pipe_->reader().is_whole() ? std::min(Clock::now(), kit_.counted.until) : last_event_at_,
      has_exited);
  pipe_.reset();
}

void PipedProcess::give_up(const std::string& why) {
  if (pipe_ && pipe_->has_streamed()) {
    process_.tell(Code::bad_events,
                  "its later events are missing, because its stream of them is damaged: " + why);
  } else {
    tell_why_not(why);
  }
  end_stream(false);
  has_given_up_ = true;
  next_try_ = Clock::time_point::max();
}

// Once there is an entry, its rows must be known to lack what comes after.
void PipedProcess::tell_why_not(const std::string& why) {
  kit_.context.tracker.identify(process_);
  was_not_ready_ = true;
  if (!has_streamed_) {
    process_.set_standing(Code::no_event_pipe,
                          {{"its events cannot be read: " + why, std::string{kit_.runtime.name}}});
  } else if (Clock::now() - opened_at_ > patience) {
    process_.tell(Code::events_cut, "its stream of events has ended, and no other begins: " + why);
  }
}

void PipedProcess::tell_if_unanswered() {
  if (is_about_to_stream()) tell_why_not(why_not_yet());
}

std::string PipedProcess::why_not_yet() const {
  if (pipe_ && pipe_->lack()) return *pipe_->lack();
  if (is_about_to_stream())
    return "its diagnostics socket does not answer; it may be stopped, or busy with another tool";
  return "it has no diagnostics socket; it may have ended too soon, run with "
         "DOTNET_EnableDiagnostics=0, or have no /tmp or TMPDIR that it can write";
}

void PipedProcess::ask_to_stop() {
  is_stopping_ = true;
  if (pipe_) pipe_->ask_to_stop(process_.thread());
}

void PipedProcess::close(bool has_exited) {
  // What a process that is gone has sent is all in the socket, unless a child has kept that open.
  constexpr int most_reads = 16;
  for (int done = 0; done < most_reads && pipe_ && pipe_->stage() >= Stage::asked; ++done) {
    if (advance() == 0) break;
  }
  if (is_streaming() || was_cut_) {
    process_.tell(Code::events_cut,
                  "its last events may be missing, because its stream of them had no proper end: "
                  "the process crashed, was killed or stopped, or ran out of descriptors, or "
                  "hookline fell behind");
  } else if (!has_streamed_ && !has_given_up_) {
    tell_why_not(why_not_yet());
  }
  end_stream(has_exited);
  next_try_ = Clock::time_point::max();
}

}  // namespace hookline
