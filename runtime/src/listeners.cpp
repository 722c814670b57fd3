// Adding and removing the listeners of one hook, and enabling and timing any listener.
#include <hookline/meta.h>

#include "no_throw.h"
#include "readers.h"
#include "registry.h"

namespace hookline::impl {
namespace {

hookline_error copy_options(const hookline_listen_options* given,
                            hookline_listen_options& options) {
  options = {sizeof options, HOOKLINE_AGENT_DEFAULT, 0, nullptr, 0, nullptr, nullptr};
  if (given == nullptr) return HOOKLINE_OK;
  if (!has_known_size(given, given->size, sizeof options)) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  options = *given;
  return (options.flags & ~uint64_t{HOOKLINE_LISTEN_DISABLED}) == 0
             ? HOOKLINE_OK
             : HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
}

Listener* find_counted(const Channel& hook, hookline_listener* function, void* data) {
  for (const Member& member : hook.snapshot.load()->members) {
    Listener& listener = *member.listener;
    if (listener.attached && listener.count != 0 && listener.function == function &&
        listener.data == data)
      return &listener;
  }
  return nullptr;
}

hookline_error add_to_hook(Channel* hook, bool counted, HOOKLINE_CALLBACK) {
  if (hook == nullptr) return HOOKLINE_ERROR_INVALID_EVENT;
  find_modules();
  std::unique_lock lock{registry().mutex};
  std::shared_ptr<Listener> made;
  if (const auto error = make_listener(hook, listener, data, options, made)) return error;
  if (Listener* known = counted ? find_counted(*hook, listener, data) : nullptr) {
    ++known->count;
    if (binding != nullptr) *binding = known->id;
    return HOOKLINE_OK;
  }
  made->count = counted ? 1 : 0;
  return attach(std::move(lock), made, {}, {hook}, binding);
}

std::shared_ptr<Listener> listener_numbered(hookline_binding binding) {
  const auto found = registry().listeners.find(binding);
  return found == registry().listeners.end() ? nullptr : found->second;
}

}  // namespace

bool has_known_size(const void* given, size_t size, size_t known_size) {
  constexpr size_t largest_size = 4096;
  return size >= known_size && size <= largest_size &&
         std::string_view{static_cast<const char*>(given), size}.find_first_not_of(
             '\0', known_size) == std::string_view::npos;
}

hookline_error make_listener(Channel* hook, hookline_listener* function, void* data,
                             const hookline_listen_options* given,
                             std::shared_ptr<Listener>& made) {
  Registry& state = registry();
  hookline_listen_options options;
  if (const auto error = copy_options(given, options)) return error;
  if (function == nullptr) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  if (state.shut_down || (hook != nullptr && hook->owner->state != Hook::enabled))
    return HOOKLINE_ERROR_DISABLED;
  if (options.agent > HOOKLINE_AGENT_DEFAULT && options.agent != HOOKLINE_AGENT_LAST &&
      !state.agents.contains(options.agent)) {
    return HOOKLINE_ERROR_INVALID_AGENT;
  }
  made = std::make_shared<Listener>();
  made->function = function;
  made->data = data;
  made->id = state.last_binding + 1;
  made->options = options;
  made->source = options.file != nullptr
                     ? keep_text(options.file + (':' + std::to_string(options.line)))
                     : "an unknown line";
  made->hook = hook;
  if (hook != nullptr) made->target = hook->path.c_str();
  made->timing.every_nth = state.default_timing;
  return HOOKLINE_OK;
}

hookline_error attach(std::unique_lock<std::mutex> lock, const std::shared_ptr<Listener>& listener,
                      Settings settings, std::vector<Channel*> channels,
                      hookline_binding* binding) {
  Registry& state = registry();
  settings.all_threads = (listener->options.flags & HOOKLINE_LISTEN_DISABLED) == 0;
  Change change;
  change.put(listener, std::move(settings), std::move(channels));
  decltype(state.listeners) entry{{listener->id, listener}};
  decltype(state.undestroyed) agent{listener->options.agent};
  if (listener->hook == nullptr && !listener->extension)
    state.listeners_on_names.insert(listener->id);

  state.listeners.merge(entry);
  state.undestroyed.merge(agent);
  state.last_binding = listener->id;
  if (binding != nullptr) *binding = listener->id;
  change.commit();
  lock.unlock();
  announce(*listener, true);
  return HOOKLINE_OK;
}

void announce(const Listener& listener, bool added) noexcept {
  HOOKLINE_FIRE(meta::listeners_changed, listener.target, listener.id, listener.options.agent,
                added);
  announce_interest();
}

hookline_error bind(hookline_hook* hook, HOOKLINE_CALLBACK) {
  return add_to_hook(hook, false, listener, data, options, binding);
}

hookline_error add_listener(hookline_hook* hook, HOOKLINE_CALLBACK) {
  return add_to_hook(hook, true, listener, data, options, binding);
}

hookline_error remove_listener(hookline_hook* hook, hookline_listener* listener, void* data) {
  if (hook == nullptr) return HOOKLINE_ERROR_INVALID_EVENT;
  Disposal disposal;
  const std::scoped_lock lock{registry().mutex};
  bool found = false;
  disposal.take_if([&](const Listener& other) {
    const bool matches = other.hook == hook && other.count != 0 && other.function == listener &&
                         (data == nullptr || other.data == data);
    found = found || matches;
    return matches;
  });
  return found ? HOOKLINE_OK : HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
}

hookline_error drop_listener(hookline_hook* hook, hookline_listener* listener, void* data) {
  if (hook == nullptr) return HOOKLINE_ERROR_INVALID_EVENT;
  Disposal disposal;
  const std::scoped_lock lock{registry().mutex};
  Listener* known = find_counted(*hook, listener, data);
  if (known == nullptr) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  if (--known->count == 0) disposal.take(*known);
  return HOOKLINE_OK;
}

hookline_error current_thread(hookline_thread* thread) {
  if (thread == nullptr) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  Registry& state = registry();
  ThreadRecord* reader = this_reader != nullptr ? this_reader : claim_reader();
  if (reader == nullptr) return HOOKLINE_ERROR_OUT_OF_MEMORY;
  if (reader->thread == 0) {
    const std::scoped_lock lock{state.mutex};
    reader->thread = *state.threads.insert(++state.last_thread).first;
  }
  *thread = reader->thread;
  return HOOKLINE_OK;
}

hookline_error enable(hookline_binding binding, hookline_thread thread, bool enabled) {
  {
    const std::scoped_lock lock{registry().mutex};
    const auto listener = listener_numbered(binding);
    if (!listener || (listener->extension && thread != HOOKLINE_ALL_THREADS))
      return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    if (thread != HOOKLINE_ALL_THREADS && !registry().threads.contains(thread))
      return HOOKLINE_ERROR_THREAD_NOT_ALIVE;
    Settings settings = *listener->settings;
    if (thread == HOOKLINE_ALL_THREADS) {
      settings.all_threads = enabled;
    } else if (enabled) {
      settings.threads.insert(thread);
    } else {
      settings.threads.erase(thread);
    }
    Change change;
    change.put(listener, std::move(settings), listener->channels);
    change.commit();
    if (Extension* code = listener->extension.get()) {
      if (enabled && !code->is_enabled) code->enabled_at = ++switches.enablings;
      code->is_enabled = enabled;
    }
  }
  announce_interest();
  return HOOKLINE_OK;
}

// Without memory the settings stay, and match nothing: a thread's number is never used again.
void end_thread(hookline_thread thread) noexcept {
  succeeds([thread] {
    const std::scoped_lock lock{registry().mutex};
    registry().threads.erase(thread);
    Change change;
    for (const auto& [id, listener] : registry().listeners) {
      if (!listener->settings->threads.contains(thread)) continue;
      Settings settings = *listener->settings;
      settings.threads.erase(thread);
      change.put(listener, std::move(settings), listener->channels);
    }
    change.commit();
  });
  announce_interest();
}

hookline_error set_timing(hookline_binding binding, uint32_t every_nth) {
  Registry& state = registry();
  const std::scoped_lock lock{state.mutex};
  if (binding == HOOKLINE_ALL_BINDINGS) {
    state.default_timing = every_nth;
    for (const auto& [id, listener] : state.listeners) listener->timing.every_nth = every_nth;
    rewire_all();
    return HOOKLINE_OK;
  }
  const auto listener = listener_numbered(binding);
  if (!listener) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  listener->timing.every_nth = every_nth;
  for (Channel* channel : listener->channels) rewire(*channel->owner);
  return HOOKLINE_OK;
}

hookline_error set_slow_threshold(uint64_t nanoseconds) {
  switches.slow_ns = nanoseconds;
  return HOOKLINE_OK;
}

hookline_error get_timing(hookline_binding binding, hookline_timing* timing) {
  const std::scoped_lock lock{registry().mutex};
  const auto listener = listener_numbered(binding);
  if (!listener || timing == nullptr || timing->size < sizeof *timing)
    return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  const Timing& times = listener->timing;
  *timing = {sizeof *timing, times.calls,      times.timed_calls, times.total_ns,
             times.last_ns,  times.longest_ns, listener->source};
  return HOOKLINE_OK;
}

}  // namespace hookline::impl
