/* The program and its libraries, read from memory: their segments, notes and dynamic tables. */
#ifndef HKL_MODULES_H
#define HKL_MODULES_H

#include <elf.h>

#include "base.h"

/* How dl_phdr_info begins. */
struct hkl_module {
  uintptr_t base;
  const char* path;
  const Elf64_Phdr* segments;
  uint16_t segment_count;
  unsigned long long loads;
  unsigned long long unloads;
};

/* The loader cannot unmap a module during its visit. The program comes first. A visitor ends the
 * walk by returning anything but 0, which is then the walk's result. */
typedef int hkl_visitor(const struct hkl_module* module, size_t size, void* data);
extern int hkl_for_each_module(hkl_visitor* visit, void* data) __asm__("dl_iterate_phdr");

#define HKL_VISITOR(name)                                                                 \
  HKL_COLD int name(const struct hkl_module* module, __attribute__((unused)) size_t size, \
                    __attribute__((unused)) void* data)
#define HKL_FOR_EACH_SEGMENT(segment, module)          \
  for (const Elf64_Phdr* segment = (module)->segments; \
       segment != (module)->segments + (module)->segment_count; ++segment)

HKL_VISITOR(hkl_tell_loader_changes) { return (int)((module->loads + module->unloads) << 1 | 1); }

/* Changes whenever the process loads or unloads a library. */
HKL_COLD int hkl_loader_changes(void) { return hkl_for_each_module(hkl_tell_loader_changes, NULL); }

HKL_COLD const Elf64_Phdr* hkl_segment_of(const struct hkl_module* module, uintptr_t address) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    if (segment->p_type == PT_LOAD && address - module->base - segment->p_vaddr < segment->p_memsz)
      return segment;
  }
  return NULL;
}

/* The body of its first loaded note of hookline's with this type, or null. */
HKL_COLD const void* hkl_find_note(const struct hkl_module* module, uint32_t type) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    const uintptr_t notes = module->base + segment->p_vaddr;
    const size_t unit = segment->p_align == 8 ? 8 : 4;
    for (size_t at = 0;
         segment->p_type == PT_NOTE && at + sizeof(Elf64_Nhdr) <= segment->p_memsz;) {
      const Elf64_Nhdr* note = (const Elf64_Nhdr*)(notes + at);
      const size_t body = hkl_round_up(at + sizeof *note + note->n_namesz, unit);
      if (body + note->n_descsz > segment->p_memsz) break;
      if (note->n_type == type && note->n_namesz == sizeof HOOKLINE_NOTE_OWNER &&
          memcmp(note + 1, HOOKLINE_NOTE_OWNER, sizeof HOOKLINE_NOTE_OWNER) == 0)
        return (const void*)(notes + body);
      at = hkl_round_up(body + note->n_descsz, unit);
    }
  }
  return NULL;
}

HKL_COLD const void* hkl_hooks_of(const struct hkl_module* module) {
  return hkl_find_note(module, HOOKLINE_MODULE_NOTE_BASE + HOOKLINE_LAYOUT_VERSION);
}

/* Pass null for the first. Returns null after the last. */
HKL_COLD const struct hookline_record* hkl_next_hook(const struct hookline_module* hooks,
                                                     const struct hookline_record* previous) {
  uintptr_t at = previous != NULL ? HKL_ADDRESS(previous) + previous->size
                                  : HKL_ADDRESS(hkl_follow(&hooks->records_begin));
  for (; at < HKL_ADDRESS(hkl_follow(&hooks->records_end)); at += sizeof(uint32_t)) {
    if (*(const uint32_t*)at != 0) return (const struct hookline_record*)at;
  }
  return NULL;
}

HKL_INLINE const char* hkl_schema_of(const struct hookline_record* hook) {
  return (const char*)(hook + 1);
}

HKL_INLINE struct hookline_gate* hkl_gate_of(const struct hookline_record* hook) {
  return (struct hookline_gate*)hkl_follow(&hook->gate);
}

HKL_COLD uintptr_t hkl_dynamic_value(const struct hkl_module* module, Elf64_Sxword tag) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    if (segment->p_type != PT_DYNAMIC) continue;
    for (const Elf64_Dyn* entry = (const Elf64_Dyn*)(module->base + segment->p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

/* Some loaders have added the base already. */
HKL_COLD void* hkl_dynamic_table(const struct hkl_module* module, Elf64_Sxword tag) {
  const uintptr_t place = hkl_dynamic_value(module, tag);
  return (void*)(place == 0 || hkl_segment_of(module, place) != NULL ? place
                                                                     : module->base + place);
}

/* The symbols of the name's bucket in a GNU hash table, or else all of them. Returns the index
 * after the last. */
HKL_COLD size_t hkl_candidates_for(const struct hkl_module* module, const char* name,
                                   size_t* first) {
  const uint32_t* words = (const uint32_t*)hkl_dynamic_table(module, DT_GNU_HASH);
  *first = 0;
  if (words == NULL || words[0] == 0) {
    words = (const uint32_t*)hkl_dynamic_table(module, DT_HASH);
    return words != NULL ? words[1] : 0;
  }
  uint32_t hash = 5381;
  for (; *name != 0; ++name) hash = hash * 33 + (unsigned char)*name;
  const uint32_t bucket_count = words[0];
  const uint32_t first_hashed = words[1];
  const uint32_t* buckets = words + 4 + (size_t)2 * words[2]; /* behind the Bloom filter */
  size_t last = *first = buckets[hash % bucket_count];
  if (last == 0) return 0;
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;
  return last + 1;
}

/* The module's next definition of that name. Pass null for the first. */
HKL_COLD Elf64_Sym* hkl_next_definition(const struct hkl_module* module, const char* name,
                                        const Elf64_Sym* previous) {
  Elf64_Sym* symbols = (Elf64_Sym*)hkl_dynamic_table(module, DT_SYMTAB);
  const char* names = (const char*)hkl_dynamic_table(module, DT_STRTAB);
  size_t index = 0;
  const size_t end = hkl_candidates_for(module, name, &index);
  if (previous != NULL) index = (size_t)(previous - symbols) + 1;
  for (; index < end; ++index) {
    if (symbols[index].st_shndx != SHN_UNDEF && strcmp(names + symbols[index].st_name, name) == 0)
      return &symbols[index];
  }
  return NULL;
}

HKL_COLD bool hkl_defines(const struct hkl_module* module, const char* name) {
  return hkl_next_definition(module, name, NULL) != NULL;
}

/* The next relocation by which the loader fills a word from that symbol. `cursor` starts as 0. */
HKL_COLD const Elf64_Rela* hkl_next_import(const struct hkl_module* module, const char* name,
                                           size_t* cursor) {
  const Elf64_Sym* symbols = (const Elf64_Sym*)hkl_dynamic_table(module, DT_SYMTAB);
  const char* names = (const char*)hkl_dynamic_table(module, DT_STRTAB);
  const Elf64_Rela* of_data = (const Elf64_Rela*)hkl_dynamic_table(module, DT_RELA);
  const Elf64_Rela* of_calls = (const Elf64_Rela*)hkl_dynamic_table(module, DT_JMPREL);
  const size_t data = of_data != NULL ? hkl_dynamic_value(module, DT_RELASZ) / sizeof *of_data : 0;
  const size_t calls =
      of_calls != NULL ? hkl_dynamic_value(module, DT_PLTRELSZ) / sizeof *of_calls : 0;
  if (symbols == NULL || names == NULL) return NULL;
  /* The first ones name no symbol. */
  for (size_t at = hkl_max(*cursor, hkl_dynamic_value(module, DT_RELACOUNT)); at < data + calls;
       ++at) {
    const Elf64_Rela* relocation = at < data ? &of_data[at] : &of_calls[at - data];
    const char* own = names + symbols[ELF64_R_SYM(relocation->r_info)].st_name;
    if (*own != *name || strcmp(own, name) != 0 || relocation->r_offset % sizeof(uintptr_t) != 0)
      continue;
    *cursor = at + 1;
    return relocation;
  }
  return NULL;
}

HKL_COLD bool hkl_imports(const struct hkl_module* module, const char* name) {
  size_t cursor = 0;
  return hkl_next_import(module, name, &cursor) != NULL;
}

#endif
