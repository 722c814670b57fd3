// Delivers one event to a snapshot of listeners, with no lock and no allocation. The single and
// plain paths also write nothing that another thread reads often. The careful one has filters,
// phases, timing, nesting and the log.
#include <hookline/meta.h>

#include <chrono>
#include <exception>

#include "frames.h"

namespace hookline::impl {
namespace {

Channel& channel_of(const hookline_channel* channel) {
  return *const_cast<Channel*>(static_cast<const Channel*>(channel));
}

#ifdef __cpp_exceptions
// It finds the listener in the thread's record, so that no path keeps a register for this case.
__attribute__((noinline, cold)) void report_exception(const Channel& hook) noexcept {
  const Listener* listener = nullptr;
  for (const ThreadRecord::Frame& frame : this_reader->frames) {
    if (const Listener* running = frame.listener.load()) listener = running;
  }
  const char* source = listener != nullptr ? listener->source : "";
  try {
    throw;
  } catch (const std::exception& error) {
    report({"the listener of ", hook.path, " from ", source, " threw: ", error.what()});
  } catch (...) {
    report({"the listener of ", hook.path, " from ", source, " threw"});
  }
}
#endif

// An exception must not unwind into the runtime that fired, nor cost the others their event.
__attribute__((always_inline)) inline void call(const Listener& listener,
                                                const hookline_event& event) noexcept {
#ifdef __cpp_exceptions
  try {
    listener.function(&event, listener.data);
  } catch (...) {
    report_exception(*event.hook);
  }
#else
  listener.function(&event, listener.data);
#endif
}

void call_timed(const Listener& listener, const hookline_event& event, uint32_t every_nth) {
  auto& timing = const_cast<Timing&>(listener.timing);
  if (timing.calls.fetch_add(1, std::memory_order_relaxed) % every_nth != every_nth - 1)
    return call(listener, event);
  const auto start = std::chrono::steady_clock::now();
  call(listener, event);
  const auto time = static_cast<uint64_t>(
      std::chrono::nanoseconds{std::chrono::steady_clock::now() - start}.count());
  timing.timed_calls += 1;
  timing.total_ns += time;
  timing.last_ns = time;
  for (uint64_t longest = timing.longest_ns;
       longest < time && !timing.longest_ns.compare_exchange_weak(longest, time);) {
  }
  // A slow listener of this very hook would feed itself.
  if (time > switches.slow_ns && event.hook->path != "registry::slow_listener") {
    HOOKLINE_FIRE(meta::slow_listener, event.hook->path.c_str(), listener.source, listener.id,
                  listener.options.agent, time);
  }
}

bool wants(const Snapshot::Call& call, const hookline_event& event, const ThreadRecord& reader) {
  const Settings& settings = *call.settings;
  return (settings.all_threads || settings.threads.contains(reader.thread)) &&
         (call.listener->class_name.empty() ||
          settings.symbols.contains(std::string_view{first_symbol(*event.hook, event.words)}));
}

// Says why, if there is none.
ThreadRecord::Frame* free_frame(Channel& channel) {
  if (ThreadRecord::Frame* frame = find_free_frame()) return frame;
  if (this_reader == nullptr) {
    report({"an event of ", channel.path, " was not delivered: out of memory"});
  } else if (!channel.reported_too_deep.exchange(true)) {
    report({"listeners fired hooks more than 16 deep; such events of ", channel.path,
            " are not delivered"});
  }
  return nullptr;
}

hookline_outcome deliver(const hookline_event& event, int flags, ThreadRecord& reader,
                         ThreadRecord::Frame& frame) {
  Channel& channel = *event.hook;
  const Snapshot* snapshot = nullptr;
  do {
    snapshot = channel.snapshot.load();
    frame.snapshot.store(snapshot);
  } while (snapshot != channel.snapshot.load());

  hookline_outcome outcome = HOOKLINE_NO_INTEREST;
  const bool other_way = (flags & HOOKLINE_DISPATCH_REVERSED) != 0 &&
                         !channel.owner->schema.has(HOOKLINE_HOOK_REVERSED);
  for (const Snapshot::Call& next : other_way ? snapshot->reversed_calls : snapshot->calls) {
    frame.listener.store(next.listener);
    if (!next.listener->attached.load() || !wants(next, event, reader)) continue;
    const uint32_t every_nth = next.listener->timing.every_nth.load(std::memory_order_relaxed);
    every_nth != 0 ? call_timed(*next.listener, event, every_nth) : call(*next.listener, event);
    outcome = HOOKLINE_DELIVERED;
  }
  leave_frame(reader, frame);
  return outcome;
}

}  // namespace

void dispatch_careful(const hookline_channel* channel, uint64_t* words, int flags) noexcept {
  const hookline_event event{&channel_of(channel), words};
  if (event.hook->owner->state != Hook::enabled && (flags & HOOKLINE_DISPATCH_ONCE) == 0) return;
  if ((event.hook->phases >> switches.phase & 1U) == 0)
    return log_delivery(*event.hook, HOOKLINE_WRONG_PHASE);
  if (ThreadRecord::Frame* frame = free_frame(*event.hook))
    log_delivery(*event.hook, deliver(event, flags, *this_reader, *frame));
}

void tell_of_absence(const Listener& listener, const char* member) noexcept {
  ThreadRecord::Frame* frame = free_frame(*listener.hook);
  if (frame == nullptr) return;
  frame->snapshot.store(&no_listeners);
  frame->listener.store(&listener);
  if (listener.attached && !succeeds([&] {
        listener.options.missing(listener.class_name.c_str(), member, listener.data);
      })) {
    report({"the listener of ", listener.hook->path, " from ", listener.source, " threw"});
  }
  leave_frame(*this_reader, *frame);
}

// A disposal keeps a listener alive until no record names it, so this needs no snapshot. Every way
// out comes before the event is made, which lets it be a jump and keeps the frame small. Each
// further cache line that the code touches costs a cycle, hence the alignment.
__attribute__((aligned(64))) void dispatch_single(const hookline_channel* channel, uint64_t* words,
                                                  int flags) noexcept {
  ThreadRecord* const reader = this_reader;
  Channel& hook = channel_of(channel);
  const Listener* const listener = hook.only_listener.load(std::memory_order_acquire);
  if (reader == nullptr || listener == nullptr || reader->is_dispatching()) [[unlikely]]
    return dispatch_careful(channel, words, flags);
  ThreadRecord::Frame& frame = reader->frames[0];
  publish_unfenced<Snapshot>(frame.snapshot, &no_listeners);
  publish_unfenced(frame.listener, listener);
  if (listener != hook.only_listener.load(std::memory_order_acquire)) [[unlikely]] {
    frame.listener.store(nullptr, std::memory_order_release);
    frame.snapshot.store(nullptr, std::memory_order_release);
    return dispatch_careful(channel, words, flags);
  }
  call(*listener, {&hook, words});
  leave_frame(*reader, frame);
}

__attribute__((aligned(64))) void dispatch_plain(const hookline_channel* channel, uint64_t* words,
                                                 int flags) noexcept {
  ThreadRecord* const reader = this_reader;
  if (reader == nullptr || flags != 0 || reader->is_dispatching()) [[unlikely]]
    return dispatch_careful(channel, words, flags);
  Channel& hook = channel_of(channel);
  ThreadRecord::Frame& frame = reader->frames[0];
  const Snapshot* const snapshot = hook.snapshot.load(std::memory_order_acquire);
  publish_unfenced(frame.snapshot, snapshot);
  if (snapshot != hook.snapshot.load(std::memory_order_acquire) || snapshot->has_filter)
      [[unlikely]] {
    frame.snapshot.store(nullptr, std::memory_order_release);
    return dispatch_careful(channel, words, flags);
  }
  const hookline_event event{&hook, words};
  for (const Snapshot::Call& next : snapshot->calls) {
    const Listener* const listener = next.listener;
    publish_unfenced(frame.listener, listener);
    if (listener->attached.load(std::memory_order_relaxed)) [[likely]]
      call(*listener, event);
  }
  leave_frame(*reader, frame);
}

}  // namespace hookline::impl
