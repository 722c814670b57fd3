#include "runtimes/dotnet/heap_limit.h"

#include <algorithm>

namespace hookline::dotnet {

namespace {

// GC.GetConfigurationVariables hands each setting to a function that it is given, as
// (context, name, public key, type, value). The collector has by then put its own choice there,
// such as three quarters of a container's memory.
std::optional<Address> find_reported_setting(CodeFile& code, std::string_view public_key) {
  const std::vector<Address> keys = code.image().find_bytes(std::string{public_key} + '\0');
  for (const Function* function : code.users_of(keys)) {
    for (const Call& call : function->calls()) {
      if (call.callee.number() || std::ranges::count(keys, call.before.argument(2).number()) == 0)
        continue;
      if (const std::optional<Value> variable = call.before.argument(4).source())
        return variable->number();
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Address> find_heap_limit(CodeFile& code) {
  try {
    return find_reported_setting(code, "System.GC.HeapHardLimit");
  } catch (const NotFound&) {
    return std::nullopt;  // the events need none of the code
  }
}

}  // namespace hookline::dotnet
