#include "base/library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace hookline {

Library::Library(Need need, std::initializer_list<const char*> files) : need_{need} {
  std::string first_cause;
  for (const char* file : files) {
    handle_ = dlopen(file, RTLD_NOW);
    if (handle_ != nullptr) return;
    if (first_cause.empty()) first_cause = dlerror();
  }
  throw Error{"cannot {} without {}: {} (install it; on Debian it is {})", need.purpose, need.name,
              first_cause, need.debian_package};
}

void* Library::look_up(const char* symbol) const { return dlsym(handle_, symbol); }

void* Library::require(const char* symbol) const {
  if (void* const address = look_up(symbol)) return address;
  throw Error{"cannot {}: {} lacks {} (install version {} or later)", need_.purpose, need_.name,
              symbol, need_.least_version};
}

}  // namespace hookline
