/* Judges from a process's code whether it may ask for confinement in a way that no stand-in sees
 * (confinement.h). Such a process gets no clock. A false alarm costs durations, and a miss may cost
 * the process its life, so doubt counts as a yes.
 *
 * There are three such ways:
 *
 * - A static program calls prctl or syscall directly.
 * - Inline assembly makes the system call. Its number is then a constant shortly before a system
 *   call instruction. Only the program and the modules with hooks are searched for that.
 * - A module has saved the address of prctl or syscall before the lane opened. The copy could be
 *   anywhere, even in a register, so the search is for where it would have come from: a relocation
 *   that is not only called, the function's name beside dlsym, or a foreign function interface.
 *   Many libraries keep the address of syscall for the sake of futex, and many have such a name in
 *   a message. So those count only in a module whose code also has the arguments of a request.
 *
 * What stays hidden is a request whose numbers, or a lookup whose name, the program works out as it
 * runs. */
#ifndef HKL_UNSEEN_REQUESTS_H
#define HKL_UNSEEN_REQUESTS_H

#include "controls.h"
#include "machine_code.h"
#include "rebinding.h"

/* They are writable, which keeps them out of the search for those very names. */
static __attribute__((used)) char hkl_prctl_name[] = "prctl";
static __attribute__((used)) char hkl_syscall_name[] = "syscall";

/* Volatile, or the lane's own code would look like a request. */
static const volatile uint16_t hkl_prctl_number = SYS_prctl;
static const volatile uint16_t hkl_seccomp_number = SYS_seccomp;

/* The linker leaves prctl out of a static program that never calls it, and then this pointer is
 * null. The mark tells it from a pointer of the program's, in every copy of the lane. */
#define HKL_MARK_OF_OWN_POINTER UINT64_C(0x9d1ca7e50b5e55ed)
static int hkl_prctl(int option, ...) __attribute__((weakref("prctl")));
static const volatile struct hkl_marked_pointer {
  uintptr_t mark;
  int (*function)(int, ...);
} hkl_linked_prctl = {HKL_MARK_OF_OWN_POINTER, hkl_prctl};

/* The first two arguments of each call that asks for confinement. A zero ends them. */
static const volatile uint16_t hkl_requests_to_prctl[] = {HKL_PR_SET_SECCOMP,
                                                          HKL_SECCOMP_MODE_STRICT,
                                                          HKL_PR_SET_SECCOMP,
                                                          HKL_SECCOMP_MODE_FILTER,
                                                          HKL_PR_SET_TSC,
                                                          HKL_PR_TSC_SIGSEGV,
                                                          0};
static const volatile uint16_t hkl_requests_to_syscall[] = {SYS_prctl,
                                                            HKL_PR_SET_SECCOMP,
                                                            SYS_prctl,
                                                            HKL_PR_SET_TSC,
                                                            SYS_seccomp,
                                                            HKL_SECCOMP_SET_MODE_STRICT,
                                                            SYS_seccomp,
                                                            HKL_SECCOMP_SET_MODE_FILTER,
                                                            0};

HKL_COLD struct hkl_bytes hkl_bytes_of(const struct hkl_module* module, const Elf64_Phdr* segment) {
  const struct hkl_bytes bytes = {(const char*)(module->base + segment->p_vaddr),
                                  segment->p_filesz};
  return bytes;
}

/* The program may have unmapped or protected a part of itself. Asking the kernel for the pages is
 * also quicker than faulting them in. Before Linux 5.14 it does not know the advice. */
HKL_COLD bool hkl_can_read(struct hkl_bytes bytes) {
  const uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const uintptr_t start = HKL_ADDRESS(bytes.data) / page_bytes * page_bytes;
  const uintptr_t end = HKL_ADDRESS(bytes.data) + bytes.size;
  return hkl_kernel(SYS_madvise, start, end - start, HKL_MADV_POPULATE_READ) == 0 ||
         hkl_kernel(SYS_madvise, start, 0, HKL_MADV_POPULATE_READ) != 0;
}

HKL_INLINE bool hkl_is_code(const Elf64_Phdr* segment) {
  return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0;
}

/* A segment that cannot be read might have anything in it. */
HKL_COLD bool hkl_may_code_have(const struct hkl_module* module,
                                bool (*test)(struct hkl_bytes code, uintptr_t what),
                                uintptr_t what) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    const struct hkl_bytes code = hkl_bytes_of(module, segment);
    if (hkl_is_code(segment) &&
        ((segment->p_flags & PF_R) == 0 || !hkl_can_read(code) || test(code, what)))
      return true;
  }
  return false;
}

HKL_COLD bool hkl_has_request_in_assembly(struct hkl_bytes code, uintptr_t unused) {
  (void)unused;
  for (size_t at = 0;
       (at = hkl_find_constant(code, hkl_seccomp_number, HKL_SYSTEM_CALL, at)) != 0;) {
    if (hkl_leads_to_system_call(code, at)) return true;
  }
  for (size_t at = 0; (at = hkl_find_constant(code, hkl_prctl_number, HKL_SYSTEM_CALL, at)) != 0;) {
    if (!hkl_leads_to_system_call(code, at)) continue;
    for (const volatile uint16_t* request = hkl_requests_to_prctl; *request != 0; request += 2) {
      if (hkl_has_constant_near(code, at, *request, HKL_ANYWHERE)) return true;
    }
  }
  return false;
}

HKL_COLD bool hkl_passes_any(struct hkl_bytes code, uintptr_t requests) {
  for (const volatile uint16_t* request = (const volatile uint16_t*)requests; *request != 0;
       request += 2) {
    for (size_t at = 0; (at = hkl_find_constant(code, request[0], HKL_FIRST_ARGUMENT, at)) != 0;) {
      if (hkl_has_constant_near(code, at, request[1], HKL_SECOND_ARGUMENT)) return true;
    }
  }
  return false;
}

/* Whether the loader gives the module the function's address for more than calling it. */
HKL_COLD bool hkl_takes_address(const struct hkl_module* module, const char* name) {
#ifdef __x86_64__
  enum { for_calls = R_X86_64_JUMP_SLOT, for_code = R_X86_64_GLOB_DAT };
#else
  enum { for_calls = R_AARCH64_JUMP_SLOT, for_code = R_AARCH64_GLOB_DAT };
#endif
  size_t cursor = 0;
  for (const Elf64_Rela* import; (import = hkl_next_import(module, name, &cursor)) != NULL;) {
    const uintptr_t pointer = module->base + import->r_offset;
    const uintptr_t before = pointer - sizeof pointer;
    const bool is_own = hkl_segment_of(module, before) != NULL &&
                        *(const uintptr_t*)before == HKL_MARK_OF_OWN_POINTER;
    if (ELF64_R_TYPE(import->r_info) == for_calls || is_own) continue;
    if (ELF64_R_TYPE(import->r_info) != for_code ||
        hkl_may_code_have(module, hkl_may_copy_pointer, pointer))
      return true;
  }
  return false;
}

/* The table of symbols has the name too, if the module imports the function. */
HKL_COLD bool hkl_has_name_as_constant(const struct hkl_module* module, const char* name,
                                       size_t most_bytes) {
  const uintptr_t symbols = HKL_ADDRESS(hkl_dynamic_table(module, DT_STRTAB));
  HKL_FOR_EACH_SEGMENT(segment, module) {
    if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) != 0 ||
        segment->p_filesz > most_bytes)
      continue;
    struct hkl_bytes bytes = hkl_bytes_of(module, segment);
    if ((segment->p_flags & PF_R) == 0 || !hkl_can_read(bytes)) return true;
    for (const void* found;
         (found = hkl_memmem(bytes.data, bytes.size, name, strlen(name) + 1)) != NULL;) {
      if (HKL_ADDRESS(found) - symbols >= hkl_dynamic_value(module, DT_STRSZ)) return true;
      bytes = hkl_part_of(bytes, HKL_ADDRESS(found) - HKL_ADDRESS(bytes.data) + 1, SIZE_MAX);
    }
  }
  return false;
}

/* A module that defines the function is libc or wraps it, and calls reach it through the stand-in.
 */
HKL_COLD bool hkl_may_have_saved_address(const struct hkl_module* module, size_t most_bytes) {
  const bool looks_up = hkl_imports(module, "dlsym") || hkl_imports(module, "dlvsym");
  const bool has_bridge = hookline_runtime_name[0] != 0;
  if (looks_up && !has_bridge &&
      (hkl_imports(module, "ffi_call") || hkl_defines(module, "ffi_call")))
    return true;
  if (!hkl_defines(module, hkl_prctl_name) &&
      (hkl_takes_address(module, hkl_prctl_name) ||
       (looks_up && hkl_has_name_as_constant(module, hkl_prctl_name, most_bytes) &&
        hkl_may_code_have(module, hkl_passes_any, HKL_ADDRESS(hkl_requests_to_prctl)))))
    return true;
  return !hkl_defines(module, hkl_syscall_name) &&
         (hkl_takes_address(module, hkl_syscall_name) ||
          (looks_up && hkl_has_name_as_constant(module, hkl_syscall_name, most_bytes))) &&
         hkl_may_code_have(module, hkl_passes_any, HKL_ADDRESS(hkl_requests_to_syscall));
}

/* syscall is in nearly every static program, so there its first argument tells. */
HKL_COLD bool hkl_has_static_request(struct hkl_bytes code, uintptr_t unused) {
  return hkl_find_constant(code, hkl_prctl_number, HKL_FIRST_ARGUMENT, 0) != 0 ||
         hkl_find_constant(code, hkl_seccomp_number, HKL_FIRST_ARGUMENT, 0) != 0 ||
         hkl_has_request_in_assembly(code, unused);
}

/* This and the next are for the thread that opens a lane, and make system calls. */
HKL_COLD bool hkl_may_static_program_request(void) {
  return hkl_linked_prctl.function != NULL ||
         hkl_may_code_have(&hkl_static_program, hkl_has_static_request, 0);
}

struct hkl_search {
  bool is_at_program;
  bool has_program_run;
};

HKL_VISITOR(hkl_may_module_request) {
  /* The constants of a larger library are not searched for names, unless it has hooks. Some have
   * gigabytes of them. */
  const size_t most_bytes_of_constants = 2 * HKL_MIB;
  struct hkl_search* search = (struct hkl_search*)data;
  const bool has_run = search->has_program_run || !search->is_at_program;
  const bool is_searched_in_full = search->is_at_program || hkl_hooks_of(module) != NULL;
  search->is_at_program = false;
  return (is_searched_in_full && hkl_may_code_have(module, hkl_has_request_in_assembly, 0)) ||
         (has_run && hkl_may_have_saved_address(
                         module, is_searched_in_full ? SIZE_MAX : most_bytes_of_constants));
}

HKL_COLD bool hkl_may_any_module_request(enum hkl_caller caller) {
  struct hkl_search search = {true, caller == HKL_BY_HOOK || !hkl_came_with_program()};
  return hkl_for_each_module(hkl_may_module_request, &search) != 0;
}

/* For a module that has just been loaded. It makes no system call. */
HKL_COLD bool hkl_requests_without_libc(const struct hkl_module* module) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    if (hkl_is_code(segment) && ((segment->p_flags & PF_R) == 0 ||
                                 hkl_has_request_in_assembly(hkl_bytes_of(module, segment), 0)))
      return true;
  }
  return false;
}

#endif
