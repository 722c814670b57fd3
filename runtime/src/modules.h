// Looks at the executable and the shared libraries that are loaded.
#pragma once

#include <hookline/layout.h>
#include <hookline/schema.h>
#include <link.h>

#include <vector>

namespace hookline::impl {

template <typename T>
T* follow(const int32_t& offset) {
  return reinterpret_cast<T*>(reinterpret_cast<intptr_t>(&offset) + offset);
}

struct LoadedObject {
  const dl_phdr_info& info;

  // Empty for the executable.
  [[nodiscard]] const char* path() const { return info.dlpi_name != nullptr ? info.dlpi_name : ""; }

  // The body of its first loaded note of hookline's with this type, or null.
  [[nodiscard]] const void* find_note(uint32_t type) const;

  [[nodiscard]] const hookline_module* module() const {
    return static_cast<const hookline_module*>(
        find_note(HOOKLINE_MODULE_NOTE_BASE + HOOKLINE_LAYOUT_VERSION));
  }
};

// The loader cannot unmap an object during its visit. The visitor must not throw.
template <typename Visitor>
void for_each_object(Visitor visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* visitor) {
        (*static_cast<Visitor*>(visitor))(LoadedObject{*info});
        return 0;
      },
      &visit);
}

// Changes whenever the process loads or unloads a library.
unsigned long long loader_changes();

// One module's copy of a hook.
struct HookInstance {
  HookSchema schema;
  hookline_gate* gate;
  hookline_slot* slot;
};

std::vector<HookInstance> hooks_of(const hookline_module& module);

inline hookline_module_state& state_of(const hookline_module& module) {
  return *follow<hookline_module_state>(module.state);
}

}  // namespace hookline::impl
