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

// The visitor returns false to end the walk.
template <typename Visitor>
void for_each_record(const hookline_module& module, Visitor visit) {
  const char* const end = follow<const char>(module.records_end);
  for (const char* at = follow<const char>(module.records_begin); at < end;) {
    const auto& record = *reinterpret_cast<const hookline_record*>(at);
    if (record.size != 0 && !visit(record)) return;
    at += record.size != 0 ? record.size : sizeof record.size;
  }
}

// With whatever follows it in the record.
inline std::string_view schema_of(const hookline_record& record) {
  return {reinterpret_cast<const char*>(&record + 1), record.size - sizeof record};
}

// An unchanged gate is not written, so that its page stays shared.
inline void set_gate_bit(hookline_gate& gate, hookline_gate_bit bit, bool on) {
  const auto mask = static_cast<uint32_t>(bit);
  if (((__atomic_load_n(&gate.listeners, __ATOMIC_RELAXED) & mask) != 0) == on) return;
  on ? __atomic_fetch_or(&gate.listeners, mask, __ATOMIC_RELEASE)
     : __atomic_fetch_and(&gate.listeners, ~mask, __ATOMIC_RELEASE);
}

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
