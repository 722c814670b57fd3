#include "launch/audit/objects.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>

#include "launch/audit/system.h"

#ifdef __x86_64__
enum { GOT_RELOCATION = R_X86_64_GLOB_DAT, PLT_RELOCATION = R_X86_64_JUMP_SLOT };
#else
enum { GOT_RELOCATION = R_AARCH64_GLOB_DAT, PLT_RELOCATION = R_AARCH64_JUMP_SLOT };
#endif

enum { NOT_THE_DEFAULT_VERSION = 0x8000 };

Elf64_Xword dynamic_value(const struct link_map* object, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

/* The loader has added the file's address to such an entry, unless the entry is read-only. A table
 * that a nested run has exchanged (pinned_tls.h) may lie below the file, but never so far down. */
const void* dynamic_table(const struct link_map* object, Elf64_Sxword tag) {
  const Elf64_Addr address = dynamic_value(object, tag);
  const bool is_offset = address != 0 && address < object->l_addr && address <= UINT32_MAX;
  return (const void*)(is_offset ? address + object->l_addr : address);
}

static void* definition_at(const struct link_map* object, uint32_t index, const char* name) {
  const Elf64_Sym* symbol = (const Elf64_Sym*)dynamic_table(object, DT_SYMTAB) + index;
  if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ||
      !equals((const char*)dynamic_table(object, DT_STRTAB) + symbol->st_name, name))
    return NULL;
  const Elf64_Versym* versions = dynamic_table(object, DT_VERSYM);
  if (versions != NULL && (versions[index] & NOT_THE_DEFAULT_VERSION) != 0) return NULL;
  return (void*)(object->l_addr + symbol->st_value);
}

void* find_symbol(const struct link_map* object, const char* name) {
  void* found = NULL;
  const uint32_t* table = dynamic_table(object, DT_GNU_HASH);
  if (table == NULL) {
    const uint32_t* old_table = dynamic_table(object, DT_HASH); /* its second word is a count */
    for (uint32_t index = 0; old_table != NULL && found == NULL && index < old_table[1]; ++index)
      found = definition_at(object, index, name);
    return found;
  }
  const uint32_t bucket_count = table[0];
  const uint32_t first_hashed = table[1];
  const uint32_t* buckets = table + 4 + (size_t)2 * table[2];
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != 0; ++letter) hash = hash * 33 + (unsigned char)*letter;
  uint32_t index = bucket_count != 0 ? buckets[hash % bucket_count] : 0;
  for (bool is_last = index == 0; found == NULL && !is_last; ++index) {
    const uint32_t link = buckets[bucket_count + index - first_hashed];
    if ((link | 1U) == (hash | 1U)) found = definition_at(object, index, name);
    is_last = (link & 1U) != 0;
  }
  return found;
}

bool needs_library(const struct link_map* object, const char* name) {
  const char* texts = dynamic_table(object, DT_STRTAB);
  for (const Elf64_Dyn* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && texts != NULL && equals(texts + entry->d_un.d_val, name))
      return true;
  }
  return false;
}

static bool has_note_of(long file, const Elf64_Shdr* section, const char* provider) {
  enum { USDT_NOTE = 3 };
  struct {
    Elf64_Nhdr header;
    char owner[sizeof "stapsdt"];
    char addresses[3 * sizeof(Elf64_Addr)];
    char provider[16];
  } note = {.provider = ""};
  for (size_t at = 0;
       at < section->sh_size && read_at(file, &note, sizeof note, section->sh_offset + at);
       at += sizeof note.header + (note.header.n_namesz + 3UL) / 4 * 4 +
             (note.header.n_descsz + 3UL) / 4 * 4) {
    if (note.header.n_type == USDT_NOTE && equals(note.owner, "stapsdt") &&
        equals(note.provider, provider))
      return true;
  }
  return false;
}

bool has_probes_of(const char* path, const char* provider) {
  const long file = open_to_read(path);
  if (file < 0) return false;
  bool found = false;
  Elf64_Ehdr header = {0};
  Elf64_Shdr section = {0};
  const size_t count = read_at(file, &header, sizeof header, 0) ? header.e_shnum : 0;
  for (size_t index = 0; !found && index < count; ++index) {
    found = read_at(file, &section, sizeof section, header.e_shoff + index * sizeof section) &&
            section.sh_type == SHT_NOTE && has_note_of(file, &section, provider);
  }
  close_file(file);
  return found;
}

static void visit_imports(const struct link_map* object, const Elf64_Rela* table, size_t first,
                          size_t bytes, void (*visit)(const struct link_map*, struct import)) {
  const Elf64_Sym* symbols = dynamic_table(object, DT_SYMTAB);
  const char* texts = dynamic_table(object, DT_STRTAB);
  for (size_t index = first; table != NULL && index < bytes / sizeof *table; ++index) {
    const Elf64_Xword type = ELF64_R_TYPE(table[index].r_info);
    const Elf64_Sym* symbol = &symbols[ELF64_R_SYM(table[index].r_info)];
    if ((type != GOT_RELOCATION && type != PLT_RELOCATION) || symbol->st_shndx != SHN_UNDEF)
      continue;
    visit(object, (struct import){(void**)(object->l_addr + table[index].r_offset),
                                  texts + symbol->st_name, type == PLT_RELOCATION});
  }
}

void for_each_import(const struct link_map* object, bool with_plt,
                     void (*visit)(const struct link_map*, struct import)) {
  visit_imports(object, dynamic_table(object, DT_RELA), dynamic_value(object, DT_RELACOUNT),
                dynamic_value(object, DT_RELASZ), visit);
  if (with_plt) {
    visit_imports(object, dynamic_table(object, DT_JMPREL), 0, dynamic_value(object, DT_PLTRELSZ),
                  visit);
  }
}

static bool refers_to(const struct link_map* object, const Elf64_Rela* table, size_t first,
                      size_t bytes, const char* name) {
  const Elf64_Sym* symbols = dynamic_table(object, DT_SYMTAB);
  const char* texts = dynamic_table(object, DT_STRTAB);
  for (size_t index = first; table != NULL && texts != NULL && index < bytes / sizeof *table;
       ++index) {
    const Elf64_Sym* symbol = &symbols[ELF64_R_SYM(table[index].r_info)];
    if (symbol->st_shndx == SHN_UNDEF && equals(texts + symbol->st_name, name)) return true;
  }
  return false;
}

bool has_import(const struct link_map* object, const char* name) {
  return refers_to(object, dynamic_table(object, DT_JMPREL), 0, dynamic_value(object, DT_PLTRELSZ),
                   name) ||
         refers_to(object, dynamic_table(object, DT_RELA), dynamic_value(object, DT_RELACOUNT),
                   dynamic_value(object, DT_RELASZ), name);
}

void** find_slot(const struct link_map* object, const void* variable) {
  const Elf64_Sym* symbols = dynamic_table(object, DT_SYMTAB);
  const Elf64_Rela* table = dynamic_table(object, DT_RELA);
  const size_t count = dynamic_value(object, DT_RELASZ) / sizeof *table;
  for (size_t index = dynamic_value(object, DT_RELACOUNT); index < count; ++index) {
    if (ELF64_R_TYPE(table[index].r_info) == GOT_RELOCATION &&
        object->l_addr + symbols[ELF64_R_SYM(table[index].r_info)].st_value == (uintptr_t)variable)
      return (void**)(object->l_addr + table[index].r_offset);
  }
  return NULL;
}

void write_slot(void** slot, void* value, size_t page_size) {
  /* The kernel adds 0 to the slot, which changes nothing, and fails if the page is read-only. */
  const long trial = system_call6(SYS_futex, (long)slot, FUTEX_WAKE_OP_PRIVATE, 0, 0, (long)slot,
                                  FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0));
  const long page = (long)((uintptr_t)slot / page_size * page_size);
  if (trial >= 0) {
    *slot = value;
  } else if (trial == -EFAULT &&
             system_call(SYS_mprotect, page, (long)page_size, PROT_READ | PROT_WRITE, 0, 0) == 0) {
    *slot = value;
    system_call(SYS_mprotect, page, (long)page_size, PROT_READ, 0, 0);
  }
}
