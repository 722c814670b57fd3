#pragma once

#include <new>

namespace hookline::impl {

// Only allocation throws in this library. Built without exceptions, it ends the process instead.
template <typename Result, typename Action>
Result or_on_failure([[maybe_unused]] Result failure, Action action) noexcept {
#ifdef __cpp_exceptions
  try {
    return action();
  } catch (...) {
    return failure;
  }
#else
  return action();
#endif
}

// Passes on a failure that `succeeds` has caught.
inline void fail_for_memory() {
#ifdef __cpp_exceptions
  throw std::bad_alloc{};
#endif
}

template <typename Action>
bool succeeds(Action action) noexcept {
  return or_on_failure(false, [&] { return action(), true; });
}

}  // namespace hookline::impl
