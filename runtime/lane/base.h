/* The lane's tools: system calls and the few functions of libc that it uses.
 *
 * The lane is compiled inside somebody else's file, as C99 or as C++, perhaps in a strict mode in
 * which libc's headers hide most of their names. So it declares what it needs itself, and all of
 * its own names begin with hkl_ or HKL_. */
#ifndef HKL_BASE_H
#define HKL_BASE_H

#include <errno.h>
#include <hookline/lane_layout.h>
#include <hookline/layout.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "compiler.h"

/* In a library, glibc's usual model may allocate, which a signal handler must not. musl's never
 * does, and musl refuses to load a plugin that asks for the other. */
#if defined(__GLIBC__) && defined(__PIC__) && !defined(__PIE__)
#define HKL_PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
#else
#define HKL_PER_THREAD static __thread
#endif

#define HKL_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define HKL_ADDRESS(pointer) ((uintptr_t)(pointer))
#define HKL_KIB ((size_t)1024)
#define HKL_MIB (1024 * HKL_KIB)
#define HKL_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

__extension__ typedef unsigned __int128 hkl_uint128;

HKL_INLINE uint64_t hkl_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
HKL_INLINE uint64_t hkl_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
HKL_INLINE size_t hkl_round_up(size_t bytes, size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

/* The address that an offset in the hooks' tables stands for. */
HKL_INLINE void* hkl_follow(const int32_t* offset) {
  return (void*)(HKL_ADDRESS(offset) + (uintptr_t)(intptr_t)*offset);
}

/* It does not go through libc. So it leaves errno alone, and it adds no import by which a collector
 * would take the program for one that confines itself or moves its own code. The nop has the same
 * purpose: a collector knows a mapping call by its number just before it. Returns minus the error's
 * number if it fails. */
HKL_APART long hkl_kernel6(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                           uintptr_t e, uintptr_t f) {
#ifdef __x86_64__
  register uintptr_t fourth __asm__("r10") = d;
  register uintptr_t fifth __asm__("r8") = e;
  register uintptr_t sixth __asm__("r9") = f;
  __asm__ __volatile__("nop\nsyscall"
                       : "+a"(number)
                       : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                       : "rcx", "r11", "memory");
  return number;
#else
  register long which __asm__("x8") = number;
  register uintptr_t first __asm__("x0") = a;
  register uintptr_t second __asm__("x1") = b;
  register uintptr_t third __asm__("x2") = c;
  register uintptr_t fourth __asm__("x3") = d;
  register uintptr_t fifth __asm__("x4") = e;
  register uintptr_t sixth __asm__("x5") = f;
  __asm__ __volatile__("nop\nsvc 0"
                       : "+r"(first)
                       : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                       : "memory");
  return (long)first;
#endif
}

HKL_APART long hkl_kernel(long number, uintptr_t a, uintptr_t b, uintptr_t c) {
  return hkl_kernel6(number, a, b, c, 0, 0, 0);
}

HKL_APART void hkl_close(long file) { hkl_kernel(SYS_close, (uintptr_t)file, 0, 0); }

/* The kernel's constants, which are the same on x86-64 and arm64. */
enum {
  HKL_PROT_READ = 1,
  HKL_PROT_WRITE = 2,
  HKL_PROT_EXEC = 4,
  HKL_MAP_SHARED = 1,
  HKL_MAP_PRIVATE_ANONYMOUS = 0x22,
  HKL_MAP_NORESERVE = 0x4000,
  HKL_MREMAP_MAYMOVE = 1,
  HKL_MADV_DONTFORK = 10,
  HKL_MADV_NOHUGEPAGE = 15,
  HKL_MADV_DONTDUMP = 16,
  HKL_MADV_WIPEONFORK = 18,
  HKL_MADV_POPULATE_READ = 22,
  HKL_RLIMIT_FSIZE = 1,
  HKL_RLIMIT_AS = 9,
  HKL_AF_UNIX = 1,
  HKL_SOCK_SEQPACKET = 5,
  HKL_SOL_SOCKET = 1,
  HKL_SCM_RIGHTS = 1,
  HKL_NONBLOCK = 0x800,
  HKL_CLOEXEC = 0x80000,
  HKL_MFD_CLOEXEC_AND_SEALING = 3,
  HKL_F_DUPFD_CLOEXEC = 1030,
  HKL_F_ADD_SEALS = 1033,
  HKL_SEALS_ON_SIZE = 7,
  HKL_FUTEX_WAIT_PRIVATE = 128,
  HKL_FUTEX_WAKE_PRIVATE = 129,
  HKL_FUTEX_WAKE_OP_PRIVATE = 133,
  HKL_CLOCK_MONOTONIC = 1,
  HKL_PR_SET_SECCOMP = 22,
  HKL_PR_GET_TSC = 25,
  HKL_PR_SET_TSC = 26,
  HKL_PR_TSC_ENABLE = 1,
  HKL_PR_TSC_SIGSEGV = 2,
  HKL_SECCOMP_MODE_STRICT = 1,
  HKL_SECCOMP_MODE_FILTER = 2,
  HKL_SECCOMP_SET_MODE_STRICT = 0,
  HKL_SECCOMP_SET_MODE_FILTER = 1,
  HKL_SECCOMP_FILTER_FLAG_TSYNC = 1
};

struct hkl_timespec {
  long seconds;
  long nanoseconds;
};

extern int hkl_clock_gettime(int clock, struct hkl_timespec* time) __asm__("clock_gettime");
extern int hkl_getcpuclockid(pthread_t thread, int* clock) __asm__("pthread_getcpuclockid");
extern void* hkl_memmem(const void* bytes, size_t size, const void* wanted,
                        size_t wanted_size) __asm__("memmem");
extern size_t hkl_strnlen(const char* text, size_t most) __asm__("strnlen");

/* gettid is a system call, but libc also encodes the ID in that of the thread's CPU clock. */
HKL_COLD uint32_t hkl_own_thread_id(void) {
  int cpu_clock = 0;
  return hkl_getcpuclockid(pthread_self(), &cpu_clock) == 0 ? (uint32_t)~cpu_clock >> 3 : 0;
}

#endif
