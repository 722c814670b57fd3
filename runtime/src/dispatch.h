// Delivers one event to a snapshot of listeners: no lock, no allocation, no shared write.
#pragma once

#include <hookline/registry.h>

#include <atomic>
#include <memory>
#include <vector>

namespace hookline::detail {

struct Channel;

struct Listener {
  Callback callback{};
  std::atomic<bool> attached{true};
  Channel* channel = nullptr;
  std::shared_ptr<Listener> binding;  // the reference that its Binding holds
};

// Never changes once it is published.
struct Snapshot {
  std::vector<std::shared_ptr<Listener>> listeners;
};

// Everything about one hook, or one half of a span, that dispatch reads.
struct DispatchPoint : hookline_channel {
  std::atomic<const Snapshot*> snapshot{nullptr};
};

void dispatch_unfenced(const hookline_channel* channel, uint64_t* words) noexcept;
void dispatch_fenced(const hookline_channel* channel, uint64_t* words) noexcept;

// Destroys the callables of disposed listeners that have since returned.
void clean_up_listeners() noexcept;

}  // namespace hookline::detail
