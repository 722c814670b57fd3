// The registry as a whole: its start, its errors, its end, and saving it for a test.
#include "registry.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>

#include "../lane/for_registry.h"
#include "readers.h"

namespace hookline::impl {

constinit Switches switches;

namespace {

constinit std::atomic<bool> started{false};

void after_fork_in_child() {
  forget_other_readers();
  Registry& state = registry();
  // Disposals that other threads had begun will never end here.
  auto begun = std::move(state.undestroyed);
  state.undestroyed.clear();
  const auto keep = [&](const Listener& listener) {
    state.undestroyed.insert(begun.extract(listener.options.agent));
  };
  for (const auto& [id, listener] : state.listeners) keep(*listener);
  for (const Listener* listener = state.still_running.get(); listener != nullptr;
       listener = listener->next_disposed.get())
    keep(*listener);
  state.mutex.unlock();
  destroy_finished_listeners();
  const hookline_thread survivor = this_reader != nullptr ? this_reader->thread : 0;
  for (auto next = state.threads.begin(); next != state.threads.end();) {
    const hookline_thread thread = *next++;
    if (thread != survivor) end_thread(thread);
  }
}

// Returns the first refusal, and goes on past it.
hookline_error release_agents_after(hookline_agent last_kept) {
  hookline_error outcome = HOOKLINE_OK;
  for (hookline_agent below = HOOKLINE_AGENT_LAST;;) {
    {
      const std::scoped_lock lock{registry().mutex};
      const auto after = registry().agents.lower_bound(below);
      if (after == registry().agents.begin() || (below = std::prev(after)->first) <= last_kept)
        return outcome;
    }
    if (release_agent(below) == HOOKLINE_ERROR_IN_USE) outcome = HOOKLINE_ERROR_IN_USE;
  }
}

bool is_inside_listener() { return this_reader != nullptr && this_reader->is_dispatching(); }

}  // namespace

Registry& registry() {
  static Registry* const instance = [] {
    auto* made = new Registry;
    switches.needs_fences = !start_readers(end_thread);
    pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                   after_fork_in_child);
    started.store(true);
    return made;
  }();
  return *instance;
}

bool registry_is_started() { return started.load(); }

// It may run in a signal handler, or with no memory left.
void report(std::initializer_list<std::string_view> message) noexcept {
  constexpr std::string_view prefix = "hookline: ";
  std::array<char, 1024> line{};
  size_t size = prefix.copy(line.data(), prefix.size());
  for (const std::string_view part : message)
    size += part.copy(line.data() + size, line.size() - size - 1);
  if (const ErrorHandler* handler = switches.error_handler.load())
    return handler->function(line.data() + prefix.size(), handler->data);
  const int saved_errno = errno;
  line[size] = '\n';
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), size + 1);
  errno = saved_errno;
}

hookline_error set_error_handler(hookline_error_handler* handler, void* data) {
  const std::scoped_lock lock{registry().mutex};
  switches.error_handler.store(
      handler == nullptr
          ? nullptr
          : registry()
                .error_handlers
                .emplace_back(std::make_unique<ErrorHandler>(ErrorHandler{handler, data}))
                .get());
  return HOOKLINE_OK;
}

const char* keep_text(std::string_view text) {
  auto& texts = registry().texts;
  const auto found = texts.find(text);
  return (found != texts.end() ? found : texts.emplace(text).first)->c_str();
}

const char* intern(const char* text, size_t size) { return hookline_lane_intern(text, size); }

hookline_error shutdown() {
  if (is_inside_listener()) return HOOKLINE_ERROR_IN_USE;
  Registry& state = registry();
  {
    Disposal disposal;
    const std::scoped_lock lock{state.mutex};
    state.shut_down = true;
    switches.logging.store(false);
    disposal.take_if([](const Listener&) { return true; });
    rewire_all();
  }
  return release_agents_after(HOOKLINE_AGENT_DEFAULT);
}

hookline_error save_registry() {
  Registry& state = registry();
  const std::scoped_lock lock{state.mutex};
  SavedRegistry saved{state.last_binding,     state.last_agent, {},
                      state.groups,           state.classes,    {},
                      state.default_timing,   switches.slow_ns, switches.phase,
                      state.phase_was_set,    switches.logging, state.shut_down,
                      switches.error_handler, save_code()};
  for (const auto& [path, hook] : state.hooks) {
    if (hook->state != Hook::enabled || hook->reservations != 0)
      saved.hooks[hook.get()] = {hook->state, hook->reservations};
  }
  for (const auto& [id, listener] : state.listeners) saved.timing[id] = listener->timing.every_nth;
  state.saved.push_back(std::move(saved));
  return HOOKLINE_OK;
}

hookline_error restore_registry() {
  if (is_inside_listener()) return HOOKLINE_ERROR_IN_USE;
  Registry& state = registry();
  std::optional<SavedRegistry> saved;
  {
    Disposal disposal;
    const std::scoped_lock lock{state.mutex};
    if (state.saved.empty()) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    saved = std::move(state.saved.back());
    state.saved.pop_back();
    disposal.take_if(
        [&saved](const Listener& listener) { return listener.id > saved->last_binding; });
  }
  const hookline_error outcome = release_agents_after(saved->last_agent);
  restore_code(saved->code);
  read_delivery_log(nullptr, nullptr);
  {
    const std::scoped_lock lock{state.mutex};
    for (const auto& [path, hook] : state.hooks) {
      const auto old = saved->hooks.find(hook.get());
      hook->state = old != saved->hooks.end() ? old->second.first : Hook::enabled;
      hook->reservations = old != saved->hooks.end() ? old->second.second : 0;
    }
    for (const auto& [id, every_nth] : saved->timing) {
      if (state.listeners.contains(id)) state.listeners.at(id)->timing.every_nth = every_nth;
    }
    state.groups = std::move(saved->groups);
    state.classes = std::move(saved->classes);
    state.default_timing = saved->default_timing;
    state.phase_was_set = saved->phase_was_set;
    state.shut_down = saved->shut_down;
    switches.slow_ns = saved->slow_ns;
    switches.phase = saved->phase;
    switches.logging = saved->logging;
    switches.error_handler = saved->error_handler;
    rewire_all();
  }
  announce_interest();
  return outcome;
}

}  // namespace hookline::impl
