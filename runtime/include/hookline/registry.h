/* Listen to hooks inside the process. C++17; link hookline::runtime.
 *
 *   auto binding = hookline::listen<shop::order_placed>(
 *       [&](const shop::order_placed& event) { total += event.id; });
 *
 *   hookline::Agent profiler{"profiler"};
 *   auto untyped = profiler.listen("vm::gc", [](const hookline::Event& event) { ... });
 *
 * A listener runs on the thread that fires, for the hook in any module of the process, loaded now
 * or later. It stays attached while its binding lives. Nothing here throws: a call returns an
 * Error, or a Binding or an Agent that holds one. docs/embedding/listeners.md has the rules.
 *
 *   this header      thin templates, compiled with your flags
 *   c_api.h          the stable ABI, which also has phases, the log and shutdown
 *   the registry     one for the process, however many modules link the library */
#ifndef HOOKLINE_REGISTRY_H
#define HOOKLINE_REGISTRY_H

#include <hookline/c_api.h>

#include <initializer_list>
#include <new>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

namespace hookline {

using Error = hookline_error;
using Names = std::initializer_list<const char*>;

/* The line that adds a listener. Leave it to its default. */
struct Source {
  constexpr explicit Source(const char* in = __builtin_FILE(), int at = __builtin_LINE()) noexcept
      : file{in}, line{at} {}
  static constexpr Source here(const char* in = __builtin_FILE(),
                               int at = __builtin_LINE()) noexcept {
    return Source{in, at};
  }
  const char* file;
  int line;
};

/* An event whose fields are found by name. It is valid during the call. */
class Event {
 public:
  explicit Event(const hookline_event& event) noexcept : event_{event} {}

  [[nodiscard]] std::string_view path() const noexcept { return hookline_path(event_.hook); }

  /* Null past the last. */
  [[nodiscard]] const hookline_field* field(size_t index) const noexcept {
    return hookline_field_at(event_.hook, index);
  }

  [[nodiscard]] std::optional<hookline_value> get(const char* name) const noexcept {
    hookline_value value{};
    if (hookline_get_field(&event_, name, &value) != HOOKLINE_OK) return std::nullopt;
    return value;
  }

  Error set(const char* name, const hookline_value& value) const noexcept {
    return hookline_set_field(&event_, name, &value);
  }

  /* Pairs the begin and the end of an `async` span. It is 0 for any other event. */
  [[nodiscard]] uint64_t span_id() const noexcept { return hookline_span_id(&event_); }

 private:
  hookline_event event_;
};

/* Owns one listener, or says why there is none. */
class [[nodiscard]] Binding {
 public:
  Binding() noexcept = default;
  Binding(hookline_binding id, Error error) noexcept : id_{id}, error_{error} {}
  Binding(Binding&& other) noexcept : id_{std::exchange(other.id_, 0)}, error_{other.error_} {}
  Binding& operator=(Binding&& other) noexcept {
    Binding taken{std::move(other)};
    std::swap(id_, taken.id_);
    error_ = taken.error_;
    return *this;
  }
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding() { dispose(); }

  /* When this returns, the listener is not running on another thread and never starts again. */
  void dispose() noexcept {
    if (id_ != 0) hookline_dispose(std::exchange(id_, 0));
  }

  /* Leaves the listener attached for as long as its agent lives. */
  hookline_binding release() noexcept { return std::exchange(id_, 0); }

  explicit operator bool() const noexcept { return id_ != 0; }
  [[nodiscard]] Error error() const noexcept { return error_; }
  [[nodiscard]] hookline_binding id() const noexcept { return id_; }

  /* NOLINTBEGIN(readability-make-member-function-const): they change the listener */
  Error enable(hookline_thread thread = HOOKLINE_ALL_THREADS) noexcept {
    return hookline_enable(id_, thread, true);
  }
  Error disable(hookline_thread thread = HOOKLINE_ALL_THREADS) noexcept {
    return hookline_enable(id_, thread, false);
  }

  /* For a listener on names. */
  Error add(const char* name) noexcept { return hookline_add_name(id_, name); }
  Error remove(const char* name) noexcept { return hookline_remove_name(id_, name); }

  /* 0 turns timing off. */
  Error time(uint32_t every_nth = 1) noexcept {
    return id_ != 0 ? hookline_set_timing(id_, every_nth) : HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  }
  /* NOLINTEND(readability-make-member-function-const) */

  [[nodiscard]] hookline_timing timing() const noexcept {
    hookline_timing result{sizeof result, 0, 0, 0, 0, 0, ""};
    hookline_get_timing(id_, &result);
    return result;
  }

 private:
  hookline_binding id_ = 0;
  Error error_ = HOOKLINE_OK;
};

/* The handle of a declared hook, for the calls of <hookline/c_api.h>. */
template <typename Hook>
hookline_hook* find() noexcept {
  return HOOKLINE_FIND(Hook);
}

namespace detail {

template <typename Hook, typename Function>
void call_typed(Function& function, const Hook& fields, const Event& event) {
  if constexpr (std::is_invocable_v<Function&, const Hook&>) {
    function(fields);
  } else {
    static_assert(std::is_invocable_v<Function&, const Hook&, const Event&>,
                  "hookline: a listener takes its event by const reference, and may take a const "
                  "hookline::Event& after it");
    function(fields, event);
  }
}

template <typename Hook, typename Function>
void call(const hookline_event* raw, void* function) {
  if constexpr (std::is_same_v<Hook, Event>) {
    static_assert(std::is_invocable_v<Function&, const Event&>,
                  "hookline: a listener takes its event by const reference");
    (*static_cast<Function*>(function))(Event{*raw});
  } else {
    uint64_t* const words = raw->words;
    const Hook fields = HOOKLINE_READ_(Hook, words);
    call_typed(*static_cast<Function*>(function), fields, Event{*raw});
    Hook::hookline_part::write_results(fields, words);
  }
}

template <typename Function, typename Missing>
struct ClassListener {
  Function function;
  Missing missing;

  template <typename Hook>
  void operator()(const Hook& fields, const Event& event) {
    call_typed(function, fields, event);
  }
};

}  // namespace detail

/* A place in the order of listeners. One that was made or loaded here is released with this object.
 */
class Agent {
 public:
  explicit Agent(const char* name) noexcept
      : error_{hookline_create_agent(name, &id_)}, owned_{error_ == HOOKLINE_OK} {}
  Agent(Agent&& other) noexcept
      : id_{other.id_}, error_{other.error_}, owned_{std::exchange(other.owned_, false)} {}
  Agent& operator=(Agent&& other) noexcept {
    Agent taken{std::move(other)};
    std::swap(id_, taken.id_);
    std::swap(error_, taken.error_);
    std::swap(owned_, taken.owned_);
    return *this;
  }
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent() {
    if (owned_) hookline_release_agent(id_);
  }

  static Agent first() noexcept { return with_id(HOOKLINE_AGENT_FIRST); }
  static Agent last() noexcept { return with_id(HOOKLINE_AGENT_LAST); }

  /* Does not own it. A plugin gets its ID this way. */
  static Agent with_id(hookline_agent id) noexcept { return {id, HOOKLINE_OK, false}; }

  static Agent load(const char* path, const char* options = "") noexcept {
    hookline_agent id = 0;
    const Error error = hookline_load_agent(path, options, &id);
    return {id, error, error == HOOKLINE_OK};
  }

  [[nodiscard]] hookline_agent id() const noexcept { return id_; }
  [[nodiscard]] Error error() const noexcept { return error_; }

  /* Hook is an event, or one half of a span: listen<shop::checkout::begin>. The function takes a
   * const Hook&, and may take a const Event& after it. */
  template <typename Hook, typename Function>
  Binding listen(Function&& function, Source source = Source::here()) const {
    return bind<Hook>(std::forward<Function>(function), options(source), on_hook<Hook>);
  }

  /* The same, but it hears nothing until it is enabled, for all threads or for some. */
  template <typename Hook, typename Function>
  Binding prepare(Function&& function, Source source = Source::here()) const {
    hookline_listen_options disabled = options(source);
    disabled.flags = HOOKLINE_LISTEN_DISABLED;
    return bind<Hook>(std::forward<Function>(function), disabled, on_hook<Hook>);
  }

  /* Every hook at or below these paths, or in these groups. The function takes an Event. */
  template <typename Function>
  Binding listen(Names names, Function&& function, Source source = Source::here()) const {
    return bind<Event>(std::forward<Function>(function), options(source), [names](auto... rest) {
      return hookline_bind_names(names.begin(), names.size(), rest...);
    });
  }

  template <typename Function>
  Binding listen(const char* name, Function&& function, Source source = Source::here()) const {
    return listen(Names{name}, std::forward<Function>(function), source);
  }

  /* Members of one class, which need not exist yet. `missing(class, member)` is told of each that
   * the class turns out to lack. */
  template <typename Hook, typename Function, typename Missing>
  Binding listen_to_class(const char* class_name, Names members, Function function, Missing missing,
                          Source source = Source::here()) const {
    using Both = detail::ClassListener<Function, Missing>;
    hookline_listen_options told = options(source);
    told.missing = [](const char* name, const char* member, void* both) {
      static_cast<Both*>(both)->missing(name, member);
    };
    return bind<Hook>(
        Both{std::move(function), std::move(missing)}, told, [class_name, members](auto... rest) {
          hookline_hook* hook = find<Hook>();
          return hook != nullptr ? hookline_bind_class(hook, class_name, members.begin(),
                                                       members.size(), rest...)
                                 : HOOKLINE_ERROR_OUT_OF_MEMORY;
        });
  }

 private:
  Agent(hookline_agent id, Error error, bool owned) noexcept
      : id_{id}, error_{error}, owned_{owned} {}

  [[nodiscard]] hookline_listen_options options(Source source) const noexcept {
    return {sizeof(hookline_listen_options), id_, source.line, source.file, 0, nullptr, nullptr};
  }

  template <typename Hook>
  static Error on_hook(hookline_listener* listener, void* data,
                       const hookline_listen_options* given, hookline_binding* id) {
    hookline_hook* hook = find<Hook>();
    return hook != nullptr ? hookline_bind(hook, listener, data, given, id)
                           : HOOKLINE_ERROR_OUT_OF_MEMORY;
  }

  template <typename Hook, typename Function, typename Add>
  Binding bind(Function&& function, hookline_listen_options given, Add add) const {
    using Stored = std::decay_t<Function>;
    if (error_ != HOOKLINE_OK) return {0, HOOKLINE_ERROR_INVALID_AGENT};
    auto* stored = new (std::nothrow) Stored(std::forward<Function>(function));
    if (stored == nullptr) return {0, HOOKLINE_ERROR_OUT_OF_MEMORY};
    given.destroy = [](void* data) { delete static_cast<Stored*>(data); };
    hookline_binding id = 0;
    const Error error = add(&detail::call<Hook, Stored>, static_cast<void*>(stored), &given, &id);
    if (error != HOOKLINE_OK) delete stored;
    return {id, error};  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
  }

  hookline_agent id_ = 0;
  Error error_;
  bool owned_;
};

/* These use the default agent. */
template <typename Hook, typename Function>
Binding listen(Function&& function, Source source = Source::here()) {
  return Agent::with_id(HOOKLINE_AGENT_DEFAULT)
      .listen<Hook>(std::forward<Function>(function), source);
}

template <typename Function>
Binding listen(const char* name, Function&& function, Source source = Source::here()) {
  return Agent::with_id(HOOKLINE_AGENT_DEFAULT)
      .listen(name, std::forward<Function>(function), source);
}

template <typename Hook>
Error reserve() noexcept {
  return hookline_reserve(find<Hook>());
}

template <typename Hook>
Error unreserve() noexcept {
  return hookline_unreserve(find<Hook>());
}

/* For good, so that a JIT may leave the hook out. */
template <typename Hook>
Error disable() noexcept {
  return hookline_disable(find<Hook>());
}

template <typename Hook>
bool is_enabled() noexcept {
  return (hookline_state(find<Hook>()) & HOOKLINE_STATE_ENABLED) != 0;
}

template <typename Hook>
bool is_reserved() noexcept {
  return (hookline_state(find<Hook>()) & HOOKLINE_STATE_RESERVED) != 0;
}

template <typename Hook>
bool is_hooked() noexcept {
  return (hookline_state(find<Hook>()) & HOOKLINE_STATE_HOOKED) != 0;
}

inline Error define_group(const char* name, Names members) noexcept {
  return hookline_define_group(name, members.begin(), members.size());
}

inline Error report_class(const char* name,
                          std::initializer_list<hookline_member> members) noexcept {
  return hookline_report_class(name, members.begin(), members.size());
}

/* Without memory it is a thread that is not alive. */
inline hookline_thread current_thread() noexcept {
  hookline_thread thread = UINT64_MAX;
  hookline_current_thread(&thread);
  return thread;
}

/* The one Symbol for this text, up to its first NUL. Without memory it is empty. */
inline Symbol intern(std::string_view text) noexcept {
  const char* copy = hookline_intern(text.data(), text.size());
  return copy != nullptr ? Symbol::from_stable(copy) : Symbol{};
}

/* Gives back what `intern` returned, or says that a text of your own is about to go. */
inline void retire(Symbol name) noexcept { hookline_retire(name.c_str()); }

}  // namespace hookline

#endif
