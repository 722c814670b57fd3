#include "dispatch.h"

#include <cstdio>
#include <exception>

#include "readers.h"

namespace hookline::detail {
namespace {

template <bool Fenced, typename T>
void publish(std::atomic<const T*>& hazard, const T* pointer) {
  if constexpr (Fenced) {
    hazard.store(pointer);
  } else {
    hazard.store(pointer, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
}

// An exception must not unwind into the runtime that fired, nor cost the others their event.
void call(const Callback& callback, uint64_t* words) noexcept {
#ifdef __cpp_exceptions
  try {
    callback.call(callback.data, words);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "hookline: a listener threw: %s\n", error.what());
  } catch (...) {
    (void)std::fputs("hookline: a listener threw\n", stderr);
  }
#else
  callback.call(callback.data, words);
#endif
}

template <bool Fenced>
void dispatch(const DispatchPoint& point, uint64_t* words) noexcept {
  ThreadRecord* reader = this_reader;
  if (reader == nullptr) [[unlikely]] {
    reader = claim_reader();
    if (reader == nullptr) return;
  }
  const unsigned depth = reader->depth.load(std::memory_order_relaxed);
  if (depth == max_dispatch_depth) [[unlikely]]
    return;
  reader->depth.store(depth + 1, std::memory_order_relaxed);
  ThreadRecord::Frame& frame = reader->frames[depth];

  const Snapshot* snapshot = nullptr;
  do {
    snapshot = point.snapshot.load();
    publish<Fenced>(frame.snapshot, snapshot);
  } while (snapshot != point.snapshot.load());

  if (snapshot != nullptr) {
    for (const auto& listener : snapshot->listeners) {
      publish<Fenced, Listener>(frame.listener, listener.get());
      if (listener->attached.load()) call(listener->callback, words);
    }
  }

  frame.listener.store(nullptr, std::memory_order_release);
  frame.snapshot.store(nullptr, std::memory_order_release);
  reader->depth.store(depth, std::memory_order_release);
  if (reader->owes_cleanup && depth == 0) [[unlikely]] {
    reader->owes_cleanup = false;
    clean_up_listeners();
  }
}

}  // namespace

void dispatch_unfenced(const hookline_channel* channel, uint64_t* words) noexcept {
  dispatch<false>(*static_cast<const DispatchPoint*>(channel), words);
}

void dispatch_fenced(const hookline_channel* channel, uint64_t* words) noexcept {
  dispatch<true>(*static_cast<const DispatchPoint*>(channel), words);
}

}  // namespace hookline::detail
