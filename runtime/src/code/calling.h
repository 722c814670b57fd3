// Runs a binding's functions: so that its disposal waits for them, and their failures go where they
// belong.
#pragma once

#include "../frames.h"
#include "model.h"

namespace hookline::impl::code {

// While it lives, the listener that it names is not destroyed, nor the chain or the source that it
// holds.
class Guard {
 public:
  Guard() noexcept : frame_{find_free_frame()} {
    frame_ != nullptr ? frame_->snapshot.store(&no_listeners, std::memory_order_release)
                      : report_depth();
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() {
    if (frame_ != nullptr) leave_frame(*this_reader, *frame_);
  }

  // Returns false if it has been disposed of, or if listeners nest too deeply.
  bool name(const Listener& listener) noexcept {
    if (frame_ == nullptr) return false;
    publish(frame_->listener, &listener);
    return listener.attached.load(std::memory_order_relaxed);
  }

  // Returns false if it is being unloaded. Otherwise that waits for this guard.
  bool hold(const Source& source) noexcept {
    if (frame_ != nullptr) frame_->snapshot.store(reinterpret_cast<const Snapshot*>(&source));
    return source.is_loaded;
  }

  // The section's chain, or null.
  const Chain* hold_chain_of(const Section& section) noexcept {
    for (const Chain* chain = nullptr; frame_ != nullptr && (chain = section.chain()) != nullptr;) {
      publish(frame_->snapshot, reinterpret_cast<const Snapshot*>(chain));
      if (chain == section.chain()) return chain;
    }
    return nullptr;
  }

 private:
  static void report_depth() noexcept;

  template <typename T>
  void publish(std::atomic<const T*>& hazard, const T* pointer) const {
    switches.needs_fences.load(std::memory_order_relaxed) ? hazard.store(pointer)
                                                          : publish_unfenced(hazard, pointer);
  }

  ThreadRecord::Frame* frame_;
};

// What has gone wrong in one call of the API.
class Failures {
 public:
  Failures() = default;
  Failures(const Failures&) = delete;
  Failures& operator=(const Failures&) = delete;
  ~Failures() {
    if (kept_.release != nullptr) kept_.release(kept_.payload);
  }

  // Runs `action`, which gives the event to the binding's code. Returns false if that failed.
  template <typename Action>
  bool run(const Binding& binding, hookline_code_event& event, Action action) noexcept {
    if (!succeeds(action)) [[unlikely]]
      event.failure = {"it threw", nullptr, nullptr, false};
    if (event.failure.message == nullptr) [[likely]]
      return true;
    take(binding, std::exchange(event.failure, {}));
    return false;
  }

  void call(const Binding& binding, hookline_code_listener* function,
            hookline_code_event& event) noexcept {
    if (function != nullptr && binding.is_enabled.load(std::memory_order_relaxed))
      run(binding, event, [&] { function(&event, binding.data); });
  }

  // Of an inner call of the API, so that it is handed over by this one.
  void adopt(hookline_error error) noexcept {
    if (error == HOOKLINE_ERROR_FOR_GUEST) code_take_failure(&kept_);
  }

  // Leaves the language's first failure for hookline_code_take_failure.
  hookline_error hand_over() noexcept {
    return kept_.message == nullptr ? HOOKLINE_OK : hand_over_kept();
  }

  // For a call that has no guest to return to.
  bool logs_all = false;

 private:
  void take(const Binding& binding, hookline_failure failure) noexcept;
  hookline_error hand_over_kept() noexcept;

  hookline_failure kept_{};
};

}  // namespace hookline::impl::code
