#include "modules.h"

#include <link.h>

#include <cstring>
#include <span>
#include <string_view>

namespace hookline::detail {
namespace {

template <typename T>
T* follow(const int32_t& offset) {
  return reinterpret_cast<T*>(reinterpret_cast<intptr_t>(&offset) + offset);
}

const hookline_module* find_module_note(const char* notes, size_t size, size_t alignment) {
  const auto align = [alignment](size_t value) {
    return (value + alignment - 1) & ~(alignment - 1);
  };
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    const size_t body = align(at + sizeof *note + note->n_namesz);
    if (body + note->n_descsz > size) break;
    if (note->n_type == HOOKLINE_MODULE_NOTE_BASE + HOOKLINE_LAYOUT_VERSION &&
        note->n_namesz == sizeof HOOKLINE_NOTE_OWNER &&
        std::memcmp(note + 1, HOOKLINE_NOTE_OWNER, sizeof HOOKLINE_NOTE_OWNER) == 0) {
      return reinterpret_cast<const hookline_module*>(notes + body);
    }
    at = align(body + note->n_descsz);
  }
  return nullptr;
}

}  // namespace

std::vector<HookInstance> hooks_of(const hookline_module& module) {
  std::vector<HookInstance> hooks;
  const char* const end = follow<const char>(module.records_end);
  for (const char* at = follow<const char>(module.records_begin); at < end;) {
    const auto* record = reinterpret_cast<const hookline_record*>(at);
    if (record->size == 0) {
      at += sizeof record->size;
      continue;
    }
    if (auto schema = decode_schema({at + sizeof *record, record->size - sizeof *record})) {
      hooks.push_back({std::move(*schema), follow<hookline_gate>(record->gate),
                       follow<hookline_slot>(record->slot)});
    }
    at += record->size;
  }
  return hooks;
}

hookline_module_state& state_of(const hookline_module& module) {
  return *follow<hookline_module_state>(module.state);
}

void for_each_module(const std::function<void(const hookline_module&)>& visit) {
  auto visit_object = [&visit](const dl_phdr_info& object) {
    for (const ElfW(Phdr) & segment : std::span{object.dlpi_phdr, object.dlpi_phnum}) {
      if (segment.p_type != PT_NOTE) continue;
      const auto* notes = reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
      if (const auto* module =
              find_module_note(notes, segment.p_memsz, segment.p_align == 8 ? 8 : 4)) {
        visit(*module);
        return;
      }
    }
  };
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* visitor) {
        (*static_cast<decltype(visit_object)*>(visitor))(*object);
        return 0;
      },
      &visit_object);
}

unsigned long long libraries_loaded() {
  unsigned long long count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* result) {
        *static_cast<unsigned long long*>(result) = object->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace hookline::detail
