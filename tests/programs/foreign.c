/* Probes as <sys/sdt.h> writes them, in the forms that have misled tracers. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */

#include <fcntl.h>
#include <hookline/hook.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

#define SEMAPHORE(name) __attribute__((section(".probes"), used)) volatile unsigned short name

SEMAPHORE(foreign_inlined_semaphore);
SEMAPHORE(foreign_form_semaphore);
SEMAPHORE(foreign_text_semaphore);
SEMAPHORE(foreign_begin_semaphore);
SEMAPHORE(foreign_end_semaphore);
SEMAPHORE(first_semaphore);
SEMAPHORE(second_semaphore);

HOOKLINE_HOOK(beside, sdt, (int, number));

static inline __attribute__((always_inline)) void inlined(long number) {
  if (foreign_inlined_semaphore) STAP_PROBE1(foreign, inlined, number);
}

static void fire_with_own_semaphores(void) {
#define foreign_own_semaphore first_semaphore
  if (first_semaphore) STAP_PROBE(foreign, own);
#undef foreign_own_semaphore
}

static void fire_with_second_semaphore(void) {
#define foreign_own_semaphore second_semaphore
  if (second_semaphore) STAP_PROBE(foreign, own);
#undef foreign_own_semaphore
}

__attribute__((used)) long named_values[] = {0, 77};

#ifdef __x86_64__
#define FORM(setup, argument)                                         \
  __asm__ volatile(setup "\n" STAP_PROBE_ASM(foreign, form, argument) \
                   :                                                  \
                   : "a"(table)                                       \
                   : "rdx", "rcx", "memory")
#else
/* STAP_PROBE_ASM cannot take a comma between square brackets, so this goes one macro deeper. */
#define AS_TEXT(argument) ".ascii \"" argument "\"\n"
#define FORM(setup, after, argument)                                                          \
  __asm__ volatile("mov x1, %0\nmov x28, %1\n" setup                                          \
                   "\n" _SDT_ASM_BODY(foreign, form, AS_TEXT, (argument)) _SDT_ASM_BASE after \
                   :                                                                          \
                   : "r"(table), "r"(named_values)                                            \
                   : "x1", "x2", "x28", "x30", "memory")
#endif

static void fire_forms(void) {
  static const int table[] = {0, 0, 0, 0, 0, -33};
  /* clang-format off */
#ifdef __x86_64__
  FORM("mov $3, %%rdx", -4@8(%%rax,%%rdx,4));
  FORM("mov $0x2c01, %%rcx", 1@%%ch);
  FORM("mov $-2, %%cx", -2@%%cx);
  FORM("", 4@$5);
  FORM("", 8@8+named_values(%%rip));
  FORM("", 8@%%xmm0);
  __asm__ volatile("sub $256, %%rsp\nmovq $11, (%%rsp)\n" STAP_PROBE_ASM(foreign, form, 8@(%%rsp))
                   "\nadd $256, %%rsp" ::: "memory");
#else
  FORM("mov x2, 5", "", "-4@[x1, x2, lsl 2]");
  FORM("mov x30, 0x12c", "", "1@x30");
  FORM("mov w2, 0xfffe", "", "-2@w2");
  FORM("", "", "4@5");
  FORM("mov x2, 8", "", "8@[x28, x2]");
  FORM("", "", "8@v0");
  FORM("sub sp, sp, 32\nmov x2, 11\nstr x2, [sp, 16]", "add sp, sp, 32", "8@[sp, 16]");
#endif
  /* clang-format on */
}

/* The file holds a string that straddles two pages of any size, and neither has been touched. */
static void fire_texts(const char* path) {
  const size_t page = 65536;
  const char* mapped = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
  char whole_chunk[65] = ""; /* the collector reads 64 bytes at a time */
  char empty[1] = "";
  memset(whole_chunk, 'x', 64);
  const char* texts[] = {mapped + page - 4, (const char*)8, NULL, empty, whole_chunk};
  __asm__ volatile("" : : "r"(texts) : "memory"); /* to the compiler, a probe reads no text */
  for (int index = 0; index < 5; ++index) STAP_PROBE1(foreign, text, texts[index]);
  __asm__ volatile("" : : "r"(texts) : "memory");
}

static void fire_spans(int depth) {
  STAP_PROBE1(foreign, begin, depth);
  if (depth < 3) fire_spans(depth + 1);
  /* The innermost is left as an exception would leave it. */
  if (depth == 1) usleep(30000);
  if (depth != 3) STAP_PROBE1(foreign, end, depth);
}

int main(int count, char** words) {
  for (long round = 0; round < 100; ++round) {
    inlined(1);
    inlined(round % 2 + 2);
    inlined(count + 100L - count);
    fire_with_own_semaphores();
    fire_with_second_semaphore();
    HOOKLINE_FIRE(beside_sdt, 1);
  }
  fire_forms();
  fire_spans(1);
  if (count > 1) fire_texts(words[1]);
  return 0;
}
