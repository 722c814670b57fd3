// Takes listeners out, waits for their running calls, and destroys their data. None of it
// allocates.
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "readers.h"
#include "registry.h"

namespace hookline::impl {
namespace {

void pause_for(unsigned round) {
  constexpr unsigned eager_rounds = 64;
  constexpr useconds_t nap_microseconds = 100;
  round < eager_rounds ? sched_yield() : usleep(nap_microseconds);
}

bool is_running(const Listener& listener) {
  return any_reader([&listener](const ThreadRecord& reader) { return reader.runs(&listener); });
}

// Inside a listener, a thread cannot wait for itself, nor for another that is waiting in the same
// way. Returns whether it is inside one.
template <typename Predicate>
bool wait_while_any_thread(Predicate is_busy) {
  ThreadRecord* const self =
      this_reader != nullptr && this_reader->is_dispatching() ? this_reader : nullptr;
  const bool inside_listener = self != nullptr;
  if (self != nullptr) self->disposing.store(true);
  const auto must_wait_for = [&](const ThreadRecord& reader) {
    return is_busy(reader) && !(inside_listener && reader.disposing.load());
  };
  for (unsigned round = 0; any_reader(must_wait_for); ++round) pause_for(round);
  if (self != nullptr) self->disposing.store(false);
  return inside_listener;
}

// Returns false if a thread that could not be waited for still runs the listener.
bool wait_until_idle(const Listener& listener) {
  return !wait_while_any_thread([&listener](const ThreadRecord& reader) {
    return reader.runs(&listener);
  }) || !is_running(listener);
}

void destroy_data(const Listener& listener) {
  if (listener.options.destroy != nullptr) listener.options.destroy(listener.data);
  const std::scoped_lock lock{registry().mutex};
  static_cast<void>(registry().undestroyed.extract(listener.options.agent));
}

}  // namespace

void Disposal::take(Listener& listener) noexcept {
  Registry& state = registry();
  listener.attached.store(false);
  *last_ = std::move(state.listeners.extract(listener.id).mapped());
  last_ = &listener.next_disposed;
  state.listeners_on_names.erase(listener.id);
  for (Channel* channel : listener.channels) drop_detached(*channel);
  if (listener.extension) listener.extension->detach();
  update_interest();
}

Disposal::~Disposal() {
  if (!first_) return;
  Registry& state = registry();
  {
    const std::scoped_lock lock{state.mutex};
    for (const Listener* listener = first_.get(); listener != nullptr;
         listener = listener->next_disposed.get()) {
      if (listener->extension) listener->extension->let_go();
    }
    state.retired != nullptr ? free_unused_snapshots() : synchronize();
  }
  while (std::shared_ptr<Listener> listener = std::move(first_)) {
    first_ = std::move(listener->next_disposed);
    announce(*listener, false);
    if (wait_until_idle(*listener)) {
      destroy_data(*listener);
      continue;
    }
    const std::scoped_lock lock{state.mutex};
    listener->next_disposed = std::move(state.still_running);
    state.still_running = std::move(listener);
    this_reader->owes_cleanup = true;
  }
}

void destroy_finished_listeners() noexcept {
  while (true) {
    std::shared_ptr<Listener> finished;
    {
      const std::scoped_lock lock{registry().mutex};
      std::shared_ptr<Listener>* link = &registry().still_running;
      while (*link && is_running(**link)) link = &(*link)->next_disposed;
      if (!*link) return free_unused_snapshots();
      finished = std::move(*link);
      *link = std::move(finished->next_disposed);
    }
    destroy_data(*finished);
  }
}

void wait_until_let_go(const void* held) noexcept {
  wait_while_any_thread([held](const ThreadRecord& reader) {
    return std::ranges::any_of(reader.frames,
                               [held](const auto& frame) { return frame.snapshot.load() == held; });
  });
}

void wait_for_disposals_of(hookline_agent agent) noexcept {
  for (unsigned round = 0;; pause_for(round++)) {
    const std::scoped_lock lock{registry().mutex};
    if (!registry().undestroyed.contains(agent)) return;
  }
}

hookline_error dispose(hookline_binding binding) {
  Disposal disposal;
  const std::scoped_lock lock{registry().mutex};
  const auto found = registry().listeners.find(binding);
  if (found == registry().listeners.end()) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  disposal.take(*found->second);
  return HOOKLINE_OK;
}

}  // namespace hookline::impl
