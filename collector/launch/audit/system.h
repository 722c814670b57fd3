/* The little that the audit library would otherwise take from libc. */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f) {
#ifdef __x86_64__
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d;
  register long x4 __asm__("x4") = e;
  register long x5 __asm__("x5") = f;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
#endif
}

static inline long system_call(long number, long a, long b, long c, long d, long e) {
  return system_call6(number, a, b, c, d, e, 0);
}

/* The memory is zeroed. Null if there is none. */
static inline void* allocate(size_t size) {
  const long address =
      system_call(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  return address > 0 ? (void*)address : NULL;
}

/* To open anything else, such as a FIFO or a device, may have an effect. */
static inline bool is_regular_file(int folder, const char* path, struct stat* status) {
  status->st_mode = 0;
  system_call(SYS_newfstatat, folder, (long)path, (long)status, AT_EMPTY_PATH, 0);
  return S_ISREG(status->st_mode);
}

/* Unlike open, it fails on a noexec mount, and ignores the capabilities that an exec takes away. */
static inline bool may_execute(const char* path) {
#ifdef SYS_access /* the one that the loader calls, and a filter must therefore allow */
  return system_call(SYS_access, (long)path, X_OK, 0, 0, 0) == 0;
#else
  return system_call(SYS_faccessat, AT_FDCWD, (long)path, X_OK, 0, 0) == 0;
#endif
}

static inline const char* after_prefix(const char* text, const char* prefix) {
  while (*prefix != 0) {
    if (*text++ != *prefix++) return NULL;
  }
  return text;
}

static inline bool equals(const char* text, const char* other) {
  const char* rest = after_prefix(text, other);
  return rest != NULL && *rest == 0;
}

static inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static inline size_t length_of(const char* text) {
  size_t length = 0;
  while (text[length] != 0) ++length;
  return length;
}

/* These two return the new end, and write no NUL there. */
static inline char* append_part(char* end, const char* text, size_t length) {
  while (length-- != 0) *end++ = *text++;
  return end;
}

static inline char* append(char* end, const char* text) {
  return append_part(end, text, length_of(text));
}

static inline char* append_number(char* end, size_t number) {
  if (number >= 10) end = append_number(end, number / 10);
  *end = (char)('0' + number % 10);
  return end + 1;
}

/* Of the first item in a list such as "a:b:c". */
static inline size_t item_length(const char* list, char separator) {
  size_t length = 0;
  while (list[length] != 0 && list[length] != separator) ++length;
  return length;
}

/* The rest of the list, or null after its last item. */
static inline const char* next_item(const char* list, char separator) {
  list += item_length(list, separator);
  return *list != 0 ? list + 1 : NULL;
}

/* For a list with commas, which may be null. */
static inline bool has_item(const char* list, const char* name) {
  for (const char* item = list; item != NULL && *name != 0; item = next_item(item, ',')) {
    if (after_prefix(item, name) == item + item_length(item, ',')) return true;
  }
  return false;
}

static inline const char* last_name_in(const char* path) {
  for (const char* rest = path; (rest = next_item(rest, '/')) != NULL;) path = rest;
  return path;
}

/* Decimal, or hexadecimal after 0x. */
static inline size_t number_at(const char* text) {
  const char* hex = after_prefix(text, "0x");
  size_t number = 0;
  for (text = hex != NULL ? hex : text;; ++text) {
    const int lower = *text | ' ';
    if (!is_digit(*text) && (hex == NULL || lower < 'a' || lower > 'f')) return number;
    number = number * (hex != NULL ? 16 : 10) +
             (size_t)(is_digit(*text) ? *text - '0' : lower - 'a' + 10);
  }
}

static inline long open_at(int folder, const char* path) {
  return system_call(SYS_openat, folder, (long)path, O_RDONLY | O_CLOEXEC, 0, 0);
}

static inline long open_to_read(const char* path) { return open_at(AT_FDCWD, path); }

static inline void close_file(long descriptor) { system_call(SYS_close, descriptor, 0, 0, 0, 0); }

static inline bool can_read(const char* path) {
  const long file = open_to_read(path);
  if (file >= 0) close_file(file);
  return file >= 0;
}

static inline bool read_at(long file, void* into, size_t size, size_t offset) {
  return system_call(SYS_pread64, file, (long)into, (long)size, (long)offset, 0) == (long)size;
}

static inline size_t count_entries(char* const* list) {
  size_t count = 0;
  while (list[count] != NULL) ++count;
  return count;
}

/* The entry of the environment that starts with `prefix`, or null. */
static inline char* const* find_variable(char* const* environment, const char* prefix) {
  for (; environment != NULL && *environment != NULL; ++environment) {
    if (after_prefix(*environment, prefix) != NULL) return environment;
  }
  return NULL;
}

/* What follows `prefix` in that entry, or null. */
static inline const char* value_of(char* const* environment, const char* prefix) {
  char* const* entry = find_variable(environment, prefix);
  return entry != NULL ? after_prefix(*entry, prefix) : NULL;
}
