// The registry's state, and what its source files ask of one another.
//
// One lock guards every change. It is never held while user code runs or while a thread waits for
// any, and the loader's lock is never taken under it. A change first allocates all that it needs,
// and then commits with steps that cannot fail.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "api.h"
#include "model.h"

namespace hookline::impl {

struct AgentRecord {
  std::string name;
  void* library = nullptr;
  const hookline_plugin* plugin = nullptr;
};

struct ErrorHandler {
  hookline_error_handler* function;
  void* data;
};

using Groups = std::map<std::string, std::set<std::string, std::less<>>, std::less<>>;
using Classes =
    std::map<std::string, std::multimap<std::string, std::string>>;  // symbols by member

struct SavedCode {
  uint64_t last_serial;
  size_t tags;
};

// What a test's fixture puts back.
struct SavedRegistry {
  hookline_binding last_binding;
  hookline_agent last_agent;
  std::map<Hook*, std::pair<Hook::State, uint64_t>> hooks;
  Groups groups;
  Classes classes;
  std::map<hookline_binding, uint32_t> timing;
  uint32_t default_timing;
  uint64_t slow_ns;
  hookline_phase phase;
  bool phase_was_set;
  bool logging;
  bool shut_down;
  const ErrorHandler* error_handler;
  SavedCode code;
};

struct Registry {
  std::mutex mutex;

  bool shut_down = false;
  bool phase_was_set = false;
  bool environment_read = false;
  uint32_t default_timing = 0;
  hookline_binding last_binding = 0;
  hookline_agent last_agent = HOOKLINE_AGENT_DEFAULT;
  hookline_thread last_thread = 0;

  std::multimap<std::string, std::unique_ptr<Hook>, std::less<>> hooks;  // by provider::name
  std::map<const hookline_module_state*, std::vector<Hook*>> modules;
  std::set<std::pair<uintptr_t, std::string>> libraries;
  std::atomic<unsigned long long> loader_changes_seen{0};

  std::map<hookline_binding, std::shared_ptr<Listener>> listeners;
  std::set<hookline_binding> listeners_on_names;
  std::shared_ptr<Listener> still_running;    // disposed of, but not yet destroyed
  std::multiset<hookline_agent> undestroyed;  // the agent of each listener whose data lives
  Snapshot* retired = nullptr;
  std::map<hookline_agent, AgentRecord> agents;
  std::set<hookline_thread> threads;
  Groups groups;
  Classes classes;
  std::set<std::string, std::less<>> texts;
  std::vector<std::unique_ptr<ErrorHandler>>
      error_handlers;  // kept, as dispatch may be reading one
  std::vector<SavedRegistry> saved;
};

// Never destroyed, because hooks may fire during static destruction.
Registry& registry();
bool registry_is_started();

// What dispatch and the cheap queries read without the lock.
struct Switches {
  std::atomic<hookline_phase> phase{HOOKLINE_PHASE_LIVE};
  std::atomic<bool> logging{false};
  std::atomic<bool> needs_fences{false};
  std::atomic<uint64_t> interest{0};
  std::atomic<uint64_t> enablings{0};
  std::atomic<uint64_t> slow_ns{100'000'000};
  std::atomic<const ErrorHandler*> error_handler{nullptr};
};
extern constinit Switches switches;

// registry.cpp
void report(std::initializer_list<std::string_view> message) noexcept;
const char* keep_text(std::string_view text);

// hooks.cpp
void find_modules();

// snapshots.cpp; these need the lock
class Change {
 public:
  // Plans for the listener to have these settings and to be on just these channels.
  void put(const std::shared_ptr<Listener>& listener, Settings settings,
           std::vector<Channel*> channels);
  void commit() noexcept;

 private:
  struct Planned {
    Member member;
    std::vector<Channel*> channels;
  };

  std::map<Channel*, std::unique_ptr<Snapshot>> snapshots_;
  std::vector<Planned> planned_;
};

std::unique_ptr<Snapshot> make_snapshot(const Channel& channel, std::vector<Member> members);
void drop_detached(Channel& channel) noexcept;
void rewire(Hook& hook) noexcept;
void rewire_all() noexcept;
void free_unused_snapshots() noexcept;
bool is_hooked(const Hook& hook);

// listeners.cpp
// A caller that was built against a later version may pass more, if all of that is zero.
bool has_known_size(const void* given, size_t size, size_t known_size);

// Checks the arguments, with the lock. The hook is null for a listener on names.
hookline_error make_listener(Channel* hook, hookline_listener* function, void* data,
                             const hookline_listen_options* given, std::shared_ptr<Listener>& made);
hookline_error attach(std::unique_lock<std::mutex> lock, const std::shared_ptr<Listener>& listener,
                      Settings settings, std::vector<Channel*> channels, hookline_binding* binding);
void announce(const Listener& listener, bool added) noexcept;
void end_thread(hookline_thread thread) noexcept;

// disposal.cpp
class Disposal {
 public:
  Disposal() = default;
  Disposal(const Disposal&) = delete;
  Disposal& operator=(const Disposal&) = delete;
  ~Disposal();  // without the lock: announces, waits and destroys

  // With the lock.
  template <typename Predicate>
  void take_if(Predicate is_doomed) noexcept {
    auto& listeners = registry().listeners;
    for (auto entry = listeners.begin(); entry != listeners.end();) {
      Listener& listener = *entry++->second;
      if (is_doomed(listener)) take(listener);
    }
  }
  void take(Listener& listener) noexcept;

 private:
  std::shared_ptr<Listener> first_;
  std::shared_ptr<Listener>* last_ = &first_;
};

void destroy_finished_listeners() noexcept;

// For what a thread's frame holds in place of a snapshot.
void wait_until_let_go(const void* held) noexcept;

// Another thread, or the listener itself, may have begun a disposal that is not over yet.
void wait_for_disposals_of(hookline_agent agent) noexcept;

// names.cpp; with the lock
std::optional<size_t> shortest_match(const Settings& settings, std::string_view path);

// vm_events.cpp
void describe_vm_event(Hook& hook);
void update_interest() noexcept;    // with the lock
void announce_interest() noexcept;  // without it
void log_delivery(const Channel& channel, hookline_outcome outcome) noexcept;

// dispatch.cpp
void dispatch_single(const hookline_channel* channel, uint64_t* words, int flags) noexcept;
void dispatch_plain(const hookline_channel* channel, uint64_t* words, int flags) noexcept;
void dispatch_careful(const hookline_channel* channel, uint64_t* words, int flags) noexcept;

// Calls the listener's `missing`, which a disposal waits for as for any other call.
void tell_of_absence(const Listener& listener, const char* member) noexcept;

// code/sources.cpp
SavedCode save_code();  // with the lock
void restore_code(const SavedCode& saved);

// fields.cpp
const char* first_symbol(const Channel& channel, const uint64_t* words);

}  // namespace hookline::impl
