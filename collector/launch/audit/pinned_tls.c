#include "launch/audit/pinned_tls.h"

#include "launch/audit/objects.h"
#include "launch/audit/restart.h"
#include "launch/audit/system.h"

#ifdef __x86_64__
enum { STATIC_TLS_RELOCATION = R_X86_64_TPOFF64 };
#else
enum { STATIC_TLS_RELOCATION = R_AARCH64_TLS_TPREL };
#endif

enum { MAX_PINNED = 32 };

static struct pinned {
  const struct link_map* library;
  Elf64_Xword own_table, own_size;
  char* copy;
  size_t copy_size;
} pinned[MAX_PINNED];
static size_t pinned_count;

static void set_dynamic_value(const struct link_map* library, Elf64_Sxword tag, Elf64_Xword value) {
  for (Elf64_Dyn* entry = library->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag)
      write_slot((void**)&entry->d_un.d_ptr, (void*)value, auxiliary_value(AT_PAGESZ));
  }
}

/* 0 if the address is not in the file, as when a nested run has exchanged the table already. */
static size_t offset_in_file(Elf64_Addr address, const Elf64_Phdr* segments, size_t count) {
  for (const Elf64_Phdr* segment = segments; segment < segments + count; ++segment) {
    if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
      return segment->p_offset + (address - segment->p_vaddr);
  }
  return 0;
}

/* A table can have megabytes, so its whole pages are mapped, and only the rest is read. */
static bool fill_from_file(char* memory, size_t size, const char* path, size_t offset) {
  const long file = open_to_read(path);
  if (file < 0) return false;
  const size_t mapped = size - size % auxiliary_value(AT_PAGESZ);
  const bool is_filled =
      (mapped == 0 || system_call6(SYS_mmap, (long)memory, (long)mapped, PROT_READ,
                                   MAP_PRIVATE | MAP_FIXED, file, (long)offset) > 0) &&
      read_at(file, memory + mapped, size - mapped, offset + mapped);
  close_file(file);
  return is_filled;
}

static void free_copy(const struct pinned* entry) {
  system_call(SYS_munmap, (long)entry->copy, (long)entry->copy_size, 0, 0, 0);
}

bool pin_tls(const struct link_map* library, const Elf64_Phdr* segments, size_t segment_count) {
  static Elf64_Addr unused_result;
  const Elf64_Addr table = (Elf64_Addr)dynamic_table(library, DT_RELA);
  const size_t offset = offset_in_file(table - library->l_addr, segments, segment_count);
  if (table == 0 || offset == 0 || pinned_count == MAX_PINNED) return false;
  struct pinned* entry = &pinned[pinned_count];
  entry->library = library;
  entry->own_table = dynamic_value(library, DT_RELA);
  entry->own_size = dynamic_value(library, DT_RELASZ);

  /* Some linkers count the PLT's relocations in, which the loader then leaves out again. */
  const size_t plt_size = dynamic_value(library, DT_PLTRELSZ);
  const bool has_plt =
      entry->own_table + entry->own_size == dynamic_value(library, DT_JMPREL) + plt_size;
  const size_t size = entry->own_size - (has_plt ? plt_size : 0);
  const size_t lead = offset % auxiliary_value(AT_PAGESZ);
  entry->copy_size = lead + size + sizeof(Elf64_Rela);
  entry->copy = allocate(entry->copy_size);
  if (entry->copy == NULL) return false;
  if (!fill_from_file(entry->copy, lead + size, library->l_name, offset - lead)) {
    free_copy(entry);
    return false;
  }
  Elf64_Rela* extra = (Elf64_Rela*)(entry->copy + lead + size);
  extra->r_offset = (Elf64_Addr)&unused_result - library->l_addr;
  extra->r_info = STATIC_TLS_RELOCATION; /* with no symbol, it means the library itself */
  set_dynamic_value(library, DT_RELA, entry->own_table + ((Elf64_Addr)entry->copy + lead - table));
  set_dynamic_value(library, DT_RELASZ, size + sizeof *extra);
  ++pinned_count;
  return true;
}

void restore_pinned_libraries(void) {
  while (pinned_count != 0) {
    const struct pinned* entry = &pinned[--pinned_count];
    set_dynamic_value(entry->library, DT_RELA, entry->own_table);
    set_dynamic_value(entry->library, DT_RELASZ, entry->own_size);
    free_copy(entry);
  }
}
