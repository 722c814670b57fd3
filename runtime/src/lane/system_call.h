// A system call that does not go through libc. It leaves errno alone, and it adds no import by
// which a collector would take this library for one that confines itself or moves its own code.
// The nop has the same purpose: a collector knows a mapping call by its number just before it.
#pragma once

#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>

namespace hookline::lane {

// Returns minus the error's number if it fails.
inline long system_call(long number, uintptr_t a, uintptr_t b, uintptr_t c = 0, uintptr_t d = 0,
                        uintptr_t e = 0, uintptr_t f = 0) {
#ifdef __x86_64__
  register uintptr_t fourth asm("r10") = d;
  register uintptr_t fifth asm("r8") = e;
  register uintptr_t sixth asm("r9") = f;
  asm volatile("nop\nsyscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long which asm("x8") = number;
  register uintptr_t first asm("x0") = a;
  register uintptr_t second asm("x1") = b;
  register uintptr_t third asm("x2") = c;
  register uintptr_t fourth asm("x3") = d;
  register uintptr_t fifth asm("x4") = e;
  register uintptr_t sixth asm("x5") = f;
  asm volatile("nop\nsvc 0"
               : "+r"(first)
               : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "memory");
  return static_cast<long>(first);
#else
  static_cast<void>(number + (a | b | c | d | e | f));
  return -ENOSYS;  // hooks compile to nothing here, so no lane ever opens
#endif
}

inline uintptr_t address_of(const volatile void* memory) {
  return reinterpret_cast<uintptr_t>(memory);
}

}  // namespace hookline::lane
