/* The little that the audit library would otherwise take from libc. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

static inline long system_call(long number, long a, long b, long c, long d, long e) {
#ifdef __x86_64__
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = 0;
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
  register long x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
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

static inline long open_to_read(const char* path) {
  return system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0);
}

static inline void close_file(long descriptor) { system_call(SYS_close, descriptor, 0, 0, 0, 0); }

/* The entry of the environment that starts with `prefix`, or null. */
static inline char** find_variable(char** environment, const char* prefix) {
  for (; environment != NULL && *environment != NULL; ++environment) {
    if (after_prefix(*environment, prefix) != NULL) return environment;
  }
  return NULL;
}
