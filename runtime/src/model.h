// What the registry is made of. Dispatch reads only atomics and immutable snapshots; everything
// else is guarded by the registry's lock.
#pragma once

#include <hookline/c_api.h>
#include <hookline/schema.h>

#include <array>
#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace hookline::impl {

struct Hook;
using Channel = hookline_hook;

// The part of a listener that can change. A change makes a new one.
struct Settings {
  bool all_threads = true;
  std::set<hookline_thread> threads;
  std::set<std::string> names;                 // as given
  std::set<std::string, std::less<>> paths;    // the names, with groups spelled out
  std::set<std::string, std::less<>> symbols;  // of a class binding, once the class is known

  [[nodiscard]] bool is_enabled() const { return all_threads || !threads.empty(); }
};

struct Timing {
  std::atomic<uint32_t> every_nth;
  std::atomic<uint64_t> calls, timed_calls, total_ns, last_ns, longest_ns;
};

// The rest of a listener that is a binding on code.
struct Extension {
  virtual ~Extension() = default;

  // With the lock, as its disposal begins.
  virtual void detach() noexcept = 0;

  // With the lock again, once all of that disposal's listeners are detached.
  virtual void let_go() noexcept = 0;

  std::atomic<bool> is_enabled{true};
  std::atomic<uint64_t> enabled_at{0};  // a value of Switches::enablings
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the timing has its own cache line
struct Listener {
  hookline_listener* function = nullptr;
  void* data = nullptr;
  std::atomic<bool> attached{true};

  hookline_binding id = 0;
  hookline_listen_options options{};
  const char* source = "";
  const char* target = "";
  Channel* hook = nullptr;  // null for a listener on names
  std::string class_name;   // empty unless it is a class binding
  uint64_t count = 0;       // 0 unless it came from hookline_add_listener
  std::shared_ptr<const Settings> settings;
  std::vector<Channel*> channels;
  std::unique_ptr<Extension> extension;
  std::shared_ptr<Listener> next_disposed;  // a list that needs no allocation
  alignas(64) Timing timing{};              // apart from what every dispatch reads
};

struct Member {
  std::shared_ptr<Listener> listener;
  std::shared_ptr<const Settings> settings;
};

struct Snapshot {
  struct Call {
    const Listener* listener;
    const Settings* settings;
  };

  std::vector<Call> calls;           // the enabled members, in the hook's own order
  std::vector<Call> reversed_calls;  // with the agents reversed
  std::vector<Member> members;       // by agent, and then by age
  bool has_filter = false;
  Snapshot* next_retired = nullptr;
};

extern Snapshot no_listeners;

// One module's gate and slot for a hook.
struct Outlet {
  hookline_gate* gate;
  hookline_slot* slot;
  const hookline_module_state* module;
};

}  // namespace hookline::impl

// An event, or one half of a span.
struct hookline_hook : hookline_channel {
  std::atomic<hookline::impl::Snapshot*> snapshot{&hookline::impl::no_listeners};
  std::atomic<const hookline::impl::Listener*> only_listener{
      nullptr};  // while dispatch_single will do
  hookline::impl::Hook* owner = nullptr;
  std::string path;
  std::vector<hookline_field> fields;
  unsigned phases = ~0U;  // a bit for each one in which listeners hear it
  uint64_t interest_bit = 0;
  std::atomic<bool> reported_too_deep{false};
};

namespace hookline::impl {

// Never freed, because slots and handles point into it.
struct Hook {
  enum State { enabled, firing_once, disabled };

  HookSchema schema;
  std::array<Channel, 2> parts{};
  size_t part_count = 1;
  std::vector<Outlet> outlets;
  uint64_t reservations = 0;
  std::atomic<State> state{enabled};
  std::atomic<bool> has_span_ids{true};  // until a module declares it without `async`
};

}  // namespace hookline::impl
