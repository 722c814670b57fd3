#include "calling.h"

namespace hookline::impl {
namespace {

thread_local const char* last_reason = "";
thread_local hookline_failure failure_for_guest{};

}  // namespace

namespace code {

void Guard::report_depth() noexcept {
  static constinit std::atomic<bool> has_reported{false};
  if (!has_reported.exchange(true))
    report({"listeners ran guest code more than 16 deep; such events are not delivered"});
}

void Failures::take(const Binding& binding, hookline_failure failure) noexcept {
  if ((binding.request.flags & HOOKLINE_CODE_LANGUAGE) != 0 && kept_.message == nullptr &&
      !logs_all) {
    kept_ = failure;
    return;
  }
  report({"the binding from ", binding.listener->source, " failed: ", failure.message});
  if (failure.release != nullptr) failure.release(failure.payload);
}

hookline_error Failures::hand_over_kept() noexcept {
  // The destructor releases one that nobody has taken.
  std::swap(kept_, failure_for_guest);
  return HOOKLINE_ERROR_FOR_GUEST;
}

hookline_error refuse(const char* reason, hookline_error error) noexcept {
  last_reason = reason;
  return error;
}

}  // namespace code

const char* code_reason() { return last_reason; }

hookline_error code_take_failure(hookline_failure* failure) {
  if (failure == nullptr || failure_for_guest.message == nullptr)
    return code::refuse("there is no failure to take");
  *failure = std::exchange(failure_for_guest, {});
  return HOOKLINE_OK;
}

}  // namespace hookline::impl
