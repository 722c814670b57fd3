/* The constants that launch/audit_32.c needs, since a 64-bit system seldom has 32-bit headers. */
#pragma once

enum {
  SYS_read = 3,
  SYS_close = 6,
  SYS_execve = 11,
  SYS_pread64 = 180,
  SYS_openat = 295,
  SYS_readlinkat = 305
};

enum { AT_FDCWD = -100, O_RDONLY = 0, O_CLOEXEC = 02000000 };

enum { AT_NULL = 0, AT_BASE = 7, AT_EXECFN = 31 };

static inline long system_call(long number, long a, long b, long c, long d, long e) {
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d), "D"(e) : "memory");
  return number;
}
