// The host defines some of libc's functions itself, so that the calls of C modules come to it. This
// leads on to the function that such a definition hides.
#pragma once

#include <dlfcn.h>

#include <atomic>

namespace hookline::lua {

class LibcFunction {
 public:
  constexpr explicit LibcFunction(const char* name) : name_{name} {}

  // Call it at the start too: dlsym is not safe in a signal handler, where these functions are.
  void* find() {
    if (address_.load(std::memory_order_relaxed) == nullptr) address_ = dlsym(RTLD_NEXT, name_);
    return address_.load(std::memory_order_relaxed);
  }

  template <typename Result, typename... Arguments>
  Result call(Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(find())(arguments...);
  }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};
};

}  // namespace hookline::lua
