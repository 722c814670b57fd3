/* Listen to hooks inside the process. C++17; link hookline::runtime.
 *
 *   auto binding = hookline::listen<shop::order_placed>(
 *       [&](const shop::order_placed& event) { total += event.id; });
 *
 * The listener runs on the thread that fires, for the hook in any module of the process, loaded
 * now or later. It stays attached while its binding lives. Strings in an event are valid only
 * during the call. docs/listeners.md has the rules. */
#ifndef HOOKLINE_REGISTRY_H
#define HOOKLINE_REGISTRY_H

#include <hookline/hook.h>

#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#define HOOKLINE_API __attribute__((visibility("default")))

namespace hookline {
namespace detail {

struct Listener;

/* A callable with its type erased. The registry owns `data`. */
struct Callback {
  void (*call)(void* data, uint64_t* words);
  void (*destroy)(void* data);
  void* data;
};

HOOKLINE_API Listener* add_listener(const Identity& hook, Callback callback);
HOOKLINE_API void remove_listener(Listener* listener) noexcept;

}  // namespace detail

/* Owns one listener. */
class [[nodiscard]] Binding {
 public:
  Binding() noexcept = default;
  explicit Binding(detail::Listener* listener) noexcept : listener_{listener} {}
  Binding(Binding&& other) noexcept : listener_{std::exchange(other.listener_, nullptr)} {}
  Binding& operator=(Binding&& other) noexcept {
    Binding taken{std::move(other)};
    std::swap(listener_, taken.listener_);
    return *this;
  }
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding() { dispose(); }

  /* When this returns, the listener is not running on another thread and never starts again. */
  void dispose() noexcept {
    if (listener_ != nullptr) detail::remove_listener(std::exchange(listener_, nullptr));
  }

  explicit operator bool() const noexcept { return listener_ != nullptr; }

 private:
  detail::Listener* listener_ = nullptr;
};

/* Event is a hook, or one half of a span: listen<shop::checkout::begin>. */
template <typename Event, typename Function>
Binding listen(Function&& function) {
  using Stored = std::decay_t<Function>;
  static_assert(std::is_invocable_v<Stored&, const Event&>,
                "hookline: a listener takes the hook's struct by const reference");
  const detail::Identity hook = Event::hookline_identity();  // a span? Name its ::begin or ::end
  const detail::Callback callback{
      [](void* data, uint64_t* words) {
        const Event event = Event::hookline_read({words});
        (*static_cast<Stored*>(data))(event);
        event.hookline_write_results(words);
      },
      [](void* data) { std::default_delete<Stored>{}(static_cast<Stored*>(data)); },
      new Stored(std::forward<Function>(function))};
  return Binding{detail::add_listener(hook, callback)};
}

/* The one Symbol for this text, up to its first NUL. The text is kept until the process ends. */
HOOKLINE_API Symbol intern(std::string_view text);

}  // namespace hookline

#endif
