// Joins listeners to the gates of every module. All changes happen under one lock, which is never
// held while user code runs or while a thread waits for one.
#include <hookline/registry.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "dispatch.h"
#include "modules.h"
#include "readers.h"

namespace hookline::detail {

// One module's gate and slot for a channel.
struct Outlet {
  hookline_gate* gate;
  hookline_slot* slot;
  const hookline_module_state* module;
};

struct Channel : DispatchPoint {
  int part = HOOKLINE_PART_MAIN;
  std::vector<Outlet> outlets;
};

namespace {

// Fields are part of the key, so two modules that disagree about a hook never meet.
std::string key_of(const Identity& hook) {
  std::string key = std::string{hook.provider} + ':' + hook.name + (hook.span ? '/' : '!');
  key += static_cast<char>('0' + hook.part);
  for (const auto* field = hook.fields; field->name != nullptr; ++field) {
    key.append(" ").append(type_name(field->type)).append(" ").append(field->name);
  }
  return key;
}

Identity identity_of(const HookSchema& schema, hookline_part part) {
  Identity hook{
      schema.provider.c_str(), schema.name.c_str(), part, schema.has(HOOKLINE_HOOK_SPAN), {}};
  auto* next = hook.fields;
  for (const FieldSchema& field : schema.fields) {
    if (field.part() == part) *next++ = {field.type, field.name.c_str()};
  }
  return hook;
}

void connect(const Outlet& outlet, int part, const Channel* channel) {
  __atomic_store_n(&outlet.slot->channels[part], channel, __ATOMIC_RELEASE);
  const bool wanted = outlet.slot->channels[HOOKLINE_PART_MAIN] != nullptr ||
                      outlet.slot->channels[HOOKLINE_PART_END] != nullptr;
  __atomic_store_n(&outlet.gate->listeners, wanted ? 1U : 0U, __ATOMIC_RELEASE);
}

class Registry {
 public:
  // Never destroyed, because hooks may fire during static destruction.
  static Registry& get() {
    static auto* const instance = new Registry;
    return *instance;
  }

  static Registry* get_if_started() { return started_.load(); }

  // Catches up with modules that could not announce themselves, or that came before the registry.
  // The loader's lock is taken first here, as it is when a module's constructor calls in.
  void find_modules() {
    const auto loaded = libraries_loaded();
    if (loaded != 0 && loaded == libraries_seen_.load()) return;
    for_each_module([this](const hookline_module& module) { add_module(module); });
    libraries_seen_.store(loaded);
  }

  void add_module(const hookline_module& module) {
    const std::scoped_lock lock{mutex_};
    hookline_module_state& state = state_of(module);
    if (stopped_ || state.unloading != nullptr) return;
    state.unloading = [](const hookline_module* leaving) {
      get().remove_module(state_of(*leaving));
    };
    std::vector<Channel*>& channels = modules_[&state];
    for (const HookInstance& hook : hooks_of(module)) {
      for (const auto part : {HOOKLINE_PART_MAIN, HOOKLINE_PART_END}) {
        if (part == HOOKLINE_PART_END && !hook.schema.has(HOOKLINE_HOOK_SPAN)) break;
        Channel& channel = channel_for(identity_of(hook.schema, part));
        channels.push_back(&channel);
        const Outlet& outlet = channel.outlets.emplace_back(Outlet{hook.gate, hook.slot, &state});
        if (channel.snapshot.load() != nullptr) connect(outlet, part, &channel);
      }
    }
  }

  void add(const Identity& hook, const std::shared_ptr<Listener>& listener) {
    const std::scoped_lock lock{mutex_};
    listener->channel = &channel_for(hook);
    republish(*listener->channel, listener);
    listener->binding = listener;
  }

  void remove(Listener& listener) {
    std::shared_ptr<Listener> last_binding;
    {
      const std::scoped_lock lock{mutex_};
      last_binding = std::move(listener.binding);
      listener.attached.store(false);
      republish(*listener.channel, nullptr);
    }
    if (wait_until_idle(listener)) {
      listener.callback.destroy(listener.callback.data);
      return;
    }
    this_reader->owes_cleanup = true;
    const std::scoped_lock lock{mutex_};
    still_running_.push_back(std::move(last_binding));
  }

  void clean_up() {
    std::vector<std::shared_ptr<Listener>> finished;
    {
      const std::scoped_lock lock{mutex_};
      std::erase_if(still_running_, [&finished](const auto& listener) {
        if (any_reader([&](const ThreadRecord& reader) { return reader.runs(listener.get()); }))
          return false;
        finished.push_back(listener);
        return true;
      });
      free_unused_snapshots();
    }
    for (const auto& listener : finished) listener->callback.destroy(listener->callback.data);
  }

  // The registry's own code may be unmapped next, so no module may point into it any longer.
  void stop() {
    const std::scoped_lock lock{mutex_};
    stopped_ = true;
    while (!modules_.empty()) {
      hookline_module_state& state = *modules_.begin()->first;
      disconnect_module(state);
      state.unloading = nullptr;
    }
    stop_readers();
  }

 private:
  Registry() : dispatch_{start_readers() ? dispatch_unfenced : dispatch_fenced} {
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                   [] {
                     forget_other_readers();
                     get().mutex_.unlock();
                   });
    started_.store(this);
  }

  // Its `unloading` stays set, so that a scan in the moment before it is unmapped passes it by.
  void remove_module(hookline_module_state& state) {
    const std::scoped_lock lock{mutex_};
    disconnect_module(state);
  }

  void disconnect_module(hookline_module_state& state) {
    const auto module = modules_.extract(&state);
    if (module.empty()) return;
    for (Channel* channel : module.mapped()) {
      std::erase_if(channel->outlets, [&](const Outlet& outlet) {
        if (outlet.module == &state) connect(outlet, channel->part, nullptr);
        return outlet.module == &state;
      });
    }
  }

  Channel& channel_for(const Identity& hook) {
    const auto [entry, is_new] = channels_.try_emplace(key_of(hook));
    if (is_new) {
      entry->second.dispatch = dispatch_;
      entry->second.part = hook.part;
    }
    return entry->second;
  }

  // Replaces the snapshot with the listeners that are still attached, and `added` after them.
  void republish(Channel& channel, const std::shared_ptr<Listener>& added) {
    auto next = std::make_unique<Snapshot>();
    if (const Snapshot* current = channel.snapshot.load()) {
      std::copy_if(current->listeners.begin(), current->listeners.end(),
                   std::back_inserter(next->listeners),
                   [](const auto& listener) { return listener->attached.load(); });
    }
    if (added) next->listeners.push_back(added);
    const bool wanted = !next->listeners.empty();
    auto& retired = retired_.emplace_back();
    retired.reset(channel.snapshot.exchange(wanted ? next.release() : nullptr));
    for (const Outlet& outlet : channel.outlets)
      connect(outlet, channel.part, wanted ? &channel : nullptr);
    synchronize();
    free_unused_snapshots();
  }

  void free_unused_snapshots() {
    std::erase_if(retired_, [](const auto& snapshot) {
      return !snapshot || !any_reader([&snapshot](const ThreadRecord& reader) {
        return std::any_of(
            reader.frames.begin(), reader.frames.end(),
            [&snapshot](const auto& frame) { return frame.snapshot.load() == snapshot.get(); });
      });
    });
  }

  // Inside a listener, a thread cannot wait for itself, nor for another that is waiting in the
  // same way. Returns false if one of those still runs the listener.
  static bool wait_until_idle(const Listener& listener) {
    ThreadRecord* self = this_reader;
    const bool inside_listener = self != nullptr && self->depth.load() != 0;
    if (inside_listener) self->disposing.store(true);
    const auto must_wait_for = [&](const ThreadRecord& reader) {
      return reader.runs(&listener) && !(inside_listener && reader.disposing.load());
    };
    for (unsigned round = 0; any_reader(must_wait_for); ++round) {
      constexpr unsigned eager_rounds = 64;
      constexpr useconds_t nap_microseconds = 100;
      round < eager_rounds ? sched_yield() : usleep(nap_microseconds);
    }
    if (!inside_listener) return true;
    self->disposing.store(false);
    return !any_reader([&](const ThreadRecord& reader) { return reader.runs(&listener); });
  }

  static inline constinit std::atomic<Registry*> started_{nullptr};

  decltype(hookline_channel::dispatch) dispatch_;
  std::atomic<unsigned long long> libraries_seen_{0};
  std::mutex mutex_;
  bool stopped_ = false;
  std::unordered_map<std::string, Channel> channels_;  // never erased: slots point into it
  std::map<hookline_module_state*, std::vector<Channel*>> modules_;
  std::vector<std::unique_ptr<const Snapshot>> retired_;
  std::vector<std::shared_ptr<Listener>> still_running_;
};

// The last priority that a program may use, so static destructors still reach their listeners.
__attribute__((destructor(101))) void stop_registry() {
  if (Registry* registry = Registry::get_if_started()) registry->stop();
}

}  // namespace

Listener* add_listener(const Identity& hook, Callback callback) {
  std::unique_ptr<void, void (*)(void*)> owned_until_added{callback.data, callback.destroy};
  const auto listener = std::make_shared<Listener>();
  listener->callback = callback;
  Registry& registry = Registry::get();
  registry.find_modules();
  registry.add(hook, listener);
  static_cast<void>(owned_until_added.release());
  return listener.get();
}

void remove_listener(Listener* listener) noexcept { Registry::get().remove(*listener); }

void clean_up_listeners() noexcept { Registry::get().clean_up(); }

}  // namespace hookline::detail

// Each module's constructor calls this through a weak reference. Until somebody listens there is
// no registry, and a module costs nothing; the first listener finds it by its note.
extern "C" HOOKLINE_API void hookline_module_loaded(const hookline_module* module) noexcept {
  if (auto* registry = hookline::detail::Registry::get_if_started()) registry->add_module(*module);
}
