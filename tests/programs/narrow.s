# A program for 32-bit x86 with one USDT probe. It says that it is ready, and ends with its input.
	.text
	.globl _start
_start:
1:	nop
	mov $4, %eax		# write
	mov $1, %ebx
	mov $ready, %ecx
	mov $6, %edx
	int $0x80
	mov $3, %eax		# read
	mov $0, %ebx
	mov %esp, %ecx
	mov $1, %edx
	int $0x80
	mov $1, %eax		# exit
	int $0x80
ready:	.ascii "ready\n"

	.section .note.stapsdt, "", @note
	.balign 4
	.long 8, 3f - 2f, 3
	.asciz "stapsdt"
2:	.long 1b, 0, 0
	.asciz "narrow", "start", ""
3:	.balign 4
