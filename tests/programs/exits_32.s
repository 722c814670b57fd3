# A 32-bit program that has a loader but needs no library, and exits with 7.
.globl _start
_start:
  mov $1, %eax
  mov $7, %ebx
  int $0x80
.section .note.GNU-stack, "", @progbits
