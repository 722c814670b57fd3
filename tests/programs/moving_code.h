/* The ways in which programs put a copy of their code in its place. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CODE_RIGHTS = PROT_READ | PROT_EXEC, DATA_RIGHTS = PROT_READ | PROT_WRITE };
enum { FRESH_MEMORY = MAP_PRIVATE | MAP_ANONYMOUS };

/* The runtime that llvm-bolt -hugify adds to a program makes its calls in this way. */
#ifdef OWN_SYSTEM_CALLS
#include <sys/syscall.h>
#define OWN_CALL(number, first, second, third, fourth, fifth, sixth)                              \
  __extension__({                                                                                 \
    const long words[] = {(long)(first), (long)(second), (long)(third), (fourth), (long)(fifth)}; \
    register long in_fourth __asm__("r10") = words[3];                                            \
    register long in_fifth __asm__("r8") = words[4];                                              \
    register long in_sixth __asm__("r9") = (sixth);                                               \
    void* result = NULL;                                                                          \
    __asm__ volatile("movq %1, %%rax\nsyscall"                                                    \
                     : "=&a"(result)                                                              \
                     : "i"(number), "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(in_fourth),  \
                       "r"(in_fifth), "r"(in_sixth)                                               \
                     : "rcx", "r11", "memory");                                                   \
    result;                                                                                       \
  })
#define mmap(start, size, rights, flags, file, offset) \
  OWN_CALL(SYS_mmap, start, size, rights, flags, file, offset)
#define mremap(old, old_size, size, flags, start) \
  OWN_CALL(SYS_mremap, old, old_size, size, flags, start, 0)
#define mprotect(start, size, rights) OWN_CALL(SYS_mprotect, start, size, rights, 0, 0, 0)
#endif

#ifdef BY_LIBC_SYSCALL
#include <sys/syscall.h>
#define mmap(start, size, rights, flags, file, offset) \
  (void*)syscall(SYS_mmap, start, size, (long)(rights), (long)(flags), (long)(file), (long)(offset))
#define munmap(start, size) syscall(SYS_munmap, start, size)
#define mremap(old, old_size, size, flags, start) \
  (void*)syscall(SYS_mremap, old, old_size, size, (long)(flags), start)
#define mprotect(start, size, rights) syscall(SYS_mprotect, start, size, (long)(rights))
#endif

struct code {
  char* start;
  size_t size;
};

#ifdef BY_PROGRAM_HEADERS
#include <link.h>

static int note_code(struct dl_phdr_info* file, size_t size, void* found) {
  (void)size;
  const size_t page = (size_t)getpagesize();
  for (const ElfW(Phdr)* part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
       ++part) {
    const uintptr_t start = (file->dlpi_addr + part->p_vaddr) / page * page;
    const uintptr_t end =
        (file->dlpi_addr + part->p_vaddr + part->p_memsz + page - 1) / page * page;
    if (part->p_type == PT_LOAD && (part->p_flags & PF_X) != 0)
      *(struct code*)found = (struct code){(char*)start, end - start};
  }
  return 1;
}

/* The program's own code. */
static struct code code_around(uintptr_t address) {
  struct code code = {NULL, 0};
  dl_iterate_phdr(note_code, &code);
  if (address - (uintptr_t)code.start >= code.size) abort();
  return code;
}
#else
/* The mapping that holds this address. */
static struct code code_around(uintptr_t address) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[512];
  while (maps != NULL && fgets(line, sizeof line, maps) != NULL) {
    char* rest = NULL;
    const uintptr_t start = strtoul(line, &rest, 16);
    const uintptr_t end = strtoul(rest + 1, NULL, 16);
    if (address < start || address >= end) continue;
    (void)fclose(maps);
    return (struct code){(char*)start, end - start};
  }
  abort();
}
#endif

static char* checked(void* mapping) {
  if (mapping == MAP_FAILED) abort();
  return mapping;
}

static char* copy_of(struct code code) {
  return memcpy(checked(mmap(NULL, code.size, DATA_RIGHTS, FRESH_MEMORY, -1, 0)), code.start,
                code.size);
}

/* These three may run from the very code that they move. */

static char* runnable_copy_of(struct code code) {
  char* copy = copy_of(code);
  __builtin___clear_cache(copy, copy + code.size);
  if (mprotect(copy, code.size, CODE_RIGHTS) != 0) abort();
  return copy;
}

static inline void move_by_mremap(struct code code) {
  checked(mremap(runnable_copy_of(code), code.size, code.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                 code.start));
}

static inline void move_through_file(struct code code) {
  enum { OFFSET = 16 << 20 };
  const int file = memfd_create("code", MFD_CLOEXEC);
  if (pwrite(file, code.start, code.size, OFFSET) != (ssize_t)code.size) abort();
  checked(mmap(code.start, code.size, CODE_RIGHTS, MAP_PRIVATE | MAP_FIXED, file, OFFSET));
  close(file);
}
