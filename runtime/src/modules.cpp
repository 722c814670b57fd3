#include "modules.h"

#include <cstring>
#include <span>

namespace hookline::impl {

const void* LoadedObject::find_note(uint32_t type) const {
  for (const ElfW(Phdr) & segment : std::span{info.dlpi_phdr, info.dlpi_phnum}) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = reinterpret_cast<const char*>(info.dlpi_addr + segment.p_vaddr);
    const size_t spare = segment.p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const size_t body = (at + sizeof *note + note->n_namesz + spare) & ~spare;
      if (body + note->n_descsz > segment.p_memsz) break;
      if (note->n_type == type && note->n_namesz == sizeof HOOKLINE_NOTE_OWNER &&
          std::memcmp(note + 1, HOOKLINE_NOTE_OWNER, sizeof HOOKLINE_NOTE_OWNER) == 0) {
        return notes + body;
      }
      at = (body + note->n_descsz + spare) & ~spare;
    }
  }
  return nullptr;
}

unsigned long long loader_changes() {
  unsigned long long count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<unsigned long long*>(result) = info->dlpi_adds + info->dlpi_subs + 1;
        return 1;
      },
      &count);
  return count;
}

std::vector<HookInstance> hooks_of(const hookline_module& module) {
  std::vector<HookInstance> hooks;
  for_each_record(module, [&hooks](const hookline_record& record) {
    if (auto schema = decode_schema(schema_of(record))) {
      hooks.push_back({std::move(*schema), follow<hookline_gate>(record.gate),
                       follow<hookline_slot>(record.slot)});
    }
    return true;
  });
  return hooks;
}

}  // namespace hookline::impl
