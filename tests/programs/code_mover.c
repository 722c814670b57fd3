/* A library that moves the program's code, as those for huge pages do. */
#include <link.h>

#include "moving_code.h"

void move_code(const char* way, uintptr_t inside);

#ifdef ONLY_BY_MREMAP
void move_code(const char* way, uintptr_t inside) {
  if (strcmp(way, "mremap") == 0) move_by_mremap(code_around(inside));
}
#elif defined ONLY_THROUGH_FILE
void move_code(const char* way, uintptr_t inside) {
  const struct code code = code_around(inside);
  if (strcmp(way, "file") == 0) move_through_file(code);
  (void)madvise(code.start, code.size, MADV_HUGEPAGE);
}
#else
void move_code(const char* way, uintptr_t inside) {
  const struct code code = code_around(inside);
  if (strcmp(way, "everything") == 0) {
    move_by_mremap(code_around((uintptr_t)getpid));
    move_by_mremap(code_around(_r_debug.r_brk));
    return move_by_mremap(code);
  }
  if (strcmp(way, "mremap") == 0) return move_by_mremap(code);
  if (strcmp(way, "file") == 0) return move_through_file(code);

  /* The copy is in the heap, at no particular place in its page. */
  char* block = malloc(code.size + 7);
  char* copy = memcpy(block + 7, code.start, code.size);
  const int is_unmapped = strcmp(way, "munmap") == 0 && munmap(code.start, code.size) == 0;
  if (checked(mmap(code.start, code.size, DATA_RIGHTS | PROT_EXEC,
                   FRESH_MEMORY | (is_unmapped ? 0 : MAP_FIXED), -1, 0)) != code.start)
    abort();
  (void)madvise(code.start, code.size, MADV_HUGEPAGE);
  memcpy(code.start, copy, code.size);
  __builtin___clear_cache(code.start, code.start + code.size);
  free(block);
}
#endif

#ifdef MOVES_WHEN_LOADED
#include <sys/auxv.h>

__attribute__((constructor)) static void move_now(void) {
  move_code("mremap", getauxval(AT_ENTRY));
}
#endif
