/* Leads every later call of a libc function to a stand-in, in a process that is already running.
 *
 * A module calls such a function through a pointer that the dynamic loader has filled in. So two
 * things are changed: the function's entry in the dynamic symbol table, from which the loader and
 * dlsym fill pointers from now on, and each pointer that the loader has filled so far. Each change
 * is one atomic store, and no code is rewritten, so other threads may run meanwhile. The stand-in
 * passes calls on to whatever had the name before: libc, a preloaded library, an audit library such
 * as that of `hookline run`, or the stand-in of another copy of the lane.
 *
 * It cannot reach a copy of the function's address that the program has already made for itself.
 * unseen_requests.h looks for signs of those. */
#ifndef HKL_REBINDING_H
#define HKL_REBINDING_H

#include "loader.h"

/* A hook may fire anywhere, even in a signal handler, so it must not call dlsym. */
enum hkl_caller { HKL_BY_CONSTRUCTOR, HKL_BY_HOOK };

/* It is null in a program that lacks the function. */
static void* hkl_dlsym(void* library, const char* name) __attribute__((weakref("dlsym")));

/* It has the kernel add 0 to the word. */
HKL_COLD bool hkl_is_writable(const uintptr_t* word) {
  const uintptr_t add_zero = 1 << 28;
  const uint32_t nobody = 0;
  return hkl_kernel6(SYS_futex, HKL_ADDRESS(&nobody), HKL_FUTEX_WAKE_OP_PRIVATE, 0, 0,
                     HKL_ADDRESS(word), add_zero) >= 0;
}

/* As the loader leaves it. */
HKL_COLD unsigned hkl_protection_of(const struct hkl_module* module, uintptr_t address,
                                    uintptr_t page_bytes) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    const uintptr_t start = module->base + segment->p_vaddr;
    if (segment->p_type == PT_GNU_RELRO && address / page_bytes >= start / page_bytes &&
        address / page_bytes < (start + segment->p_memsz) / page_bytes)
      return HKL_PROT_READ;
  }
  const Elf64_Phdr* own = hkl_segment_of(module, address);
  const unsigned flags = own != NULL ? own->p_flags : 0;
  return (unsigned)(HKL_PROT_READ | ((flags & PF_W) != 0 ? HKL_PROT_WRITE : 0) |
                    ((flags & PF_X) != 0 ? HKL_PROT_EXEC : 0));
}

/* Leaves a word alone that holds anything but `from`. Returns false if it cannot be written. */
HKL_COLD bool hkl_replace_word(const struct hkl_module* module, uintptr_t* word, uintptr_t from,
                               uintptr_t to) {
  if (HKL_PEEK(*word) != from) return true;
  const uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const uintptr_t page = HKL_ADDRESS(word) / page_bytes * page_bytes;
  const unsigned protection = hkl_protection_of(module, HKL_ADDRESS(word), page_bytes);
  /* Another thread may be loading this module, and be about to protect the page. */
  const struct hkl_timespec millisecond = {0, 1000000};
  for (int left = 20; left > 0 && (protection & HKL_PROT_WRITE) == 0 && hkl_is_writable(word);
       --left)
    hkl_kernel(SYS_nanosleep, HKL_ADDRESS(&millisecond), 0, 0);
  const bool is_protected = !hkl_is_writable(word);
  if (is_protected && hkl_kernel(SYS_mprotect, page, page_bytes, protection | HKL_PROT_WRITE) != 0)
    return false;
  HKL_REPLACE(*word, from, to);
  if (is_protected) hkl_kernel(SYS_mprotect, page, page_bytes, protection);
  return true;
}

HKL_VISITOR(hkl_has_address) { return hkl_segment_of(module, HKL_ADDRESS(data)) != NULL; }

struct hkl_rebinding {
  const char* name;
  uintptr_t stand_in;
  uintptr_t* next;
  void* found;       /* by dlsym, if it was asked */
  uintptr_t defined; /* by the first module that has the name */
  const struct hkl_module* program;
  bool is_whole;
};

/* Returns 1 for a plain function. */
HKL_VISITOR(hkl_find_definition) {
  struct hkl_rebinding* rebinding = (struct hkl_rebinding*)data;
  const Elf64_Sym* symbol = hkl_next_definition(module, rebinding->name, NULL);
  if (symbol == NULL) return 0;
  rebinding->defined = module->base + symbol->st_value;
  return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? 1 : -1;
}

HKL_VISITOR(hkl_rebind_definitions) {
  struct hkl_rebinding* rebinding = (struct hkl_rebinding*)data;
  for (Elf64_Sym* symbol = NULL;
       (symbol = hkl_next_definition(module, rebinding->name, symbol)) != NULL;) {
    if (!hkl_replace_word(module, &symbol->st_value, rebinding->defined - module->base,
                          rebinding->stand_in - module->base))
      rebinding->is_whole = false;
  }
  return 0;
}

/* Whether a pointer that does not hold the stand-in will lead there all the same. Either the loader
 * has yet to fill it, or it holds the entry in the program's own PLT. */
HKL_COLD bool hkl_leads_through_loader(uintptr_t value, const struct hkl_module* module,
                                       const struct hkl_module* program) {
  return value == 0 || hkl_segment_of(module, value) != NULL ||
         hkl_segment_of(module, module->base + value) != NULL ||
         hkl_segment_of(program, value) != NULL;
}

HKL_VISITOR(hkl_rebind_pointers) {
  struct hkl_rebinding* rebinding = (struct hkl_rebinding*)data;
  size_t cursor = 0;
  for (const Elf64_Rela* import;
       (import = hkl_next_import(module, rebinding->name, &cursor)) != NULL;) {
    uintptr_t* pointer = (uintptr_t*)(module->base + import->r_offset);
    hkl_replace_word(module, pointer, rebinding->defined, rebinding->stand_in);
    hkl_replace_word(module, pointer, *rebinding->next, rebinding->stand_in);
    const uintptr_t value = HKL_PEEK(*pointer);
    if (value != rebinding->stand_in &&
        !hkl_leads_through_loader(value, module, rebinding->program))
      rebinding->is_whole = false;
  }
  return 0;
}

/* It visits only the program. That walk holds the loader's lock, so no module goes, and no other
 * copy rebinds meanwhile. */
HKL_VISITOR(hkl_rebind_alone) {
  struct hkl_rebinding* rebinding = (struct hkl_rebinding*)data;
  rebinding->program = module;
  rebinding->is_whole = hkl_for_each_module(hkl_find_definition, data) > 0;
  if (!rebinding->is_whole) return 1;
  /* An audit library is in no module that is listed here. */
  const bool is_audited =
      rebinding->found != NULL && hkl_for_each_module(hkl_has_address, rebinding->found) == 0;
  *rebinding->next = is_audited ? HKL_ADDRESS(rebinding->found) : rebinding->defined;
  hkl_for_each_module(hkl_rebind_definitions, data);
  hkl_for_each_module(hkl_rebind_pointers, data);
  return 1;
}

/* `next` gets the address of the function, before anything can call the stand-in. Returns false if
 * a change was refused or is not safe. A hook must hold the loader's lock. */
HKL_COLD bool hkl_rebind(const char* name, uintptr_t stand_in, uintptr_t* next,
                         enum hkl_caller caller) {
  struct hkl_rebinding rebinding = {name, stand_in, next, NULL, 0, NULL, false};
  if (caller == HKL_BY_CONSTRUCTOR && getauxval(AT_BASE) != 0 && hkl_dlsym != NULL)
    rebinding.found = hkl_dlsym(NULL, name);
  hkl_for_each_module(hkl_rebind_alone, &rebinding);
  return rebinding.is_whole;
}

#endif
