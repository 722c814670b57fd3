// Finds the hooks of the executable and of each shared library.
#pragma once

#include <hookline/layout.h>
#include <hookline/schema.h>

#include <functional>
#include <vector>

namespace hookline::detail {

// One module's copy of a hook.
struct HookInstance {
  HookSchema schema;
  hookline_gate* gate;
  hookline_slot* slot;
};

std::vector<HookInstance> hooks_of(const hookline_module& module);

hookline_module_state& state_of(const hookline_module& module);

// Visits each loaded module that has hooks. The loader cannot unmap it during the visit.
void for_each_module(const std::function<void(const hookline_module&)>& visit);

// Changes whenever the process loads a library.
unsigned long long libraries_loaded();

}  // namespace hookline::detail
