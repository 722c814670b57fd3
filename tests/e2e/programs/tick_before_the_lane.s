# tick_in_c.c as gcc 12 compiled it with the headers from before the fast lane. Never regenerate it.
	.file	"tick_in_c.c"
	.text
	.p2align 4
	.type	hookline_fire_of_build_tick.constprop.0, @function
hookline_fire_of_build_tick.constprop.0:
	pushq	%rbx
	xorl	%edx, %edx
	subq	$32, %rsp
	movzwl	hookline.v1.build.tick.gate(%rip), %eax
	movl	4+hookline.v1.build.tick.gate(%rip), %ecx
	testw	%ax, %ax
	setne	%dl
	testl	%ecx, %ecx
	je	.L2
	orq	$2, %rdx
	movq	%rdi, (%rsp)
	movq	%rsi, 8(%rsp)
	movq	%rdx, 16(%rsp)
	testw	%ax, %ax
	jne	.L3
.L7:
	movq	hookline.v1.build.tick.slot(%rip), %rdi
	testq	%rdi, %rdi
	jne	.L21
.L1:
	addq	$32, %rsp
	popq	%rbx
	ret
	.p2align 4,,10
	.p2align 3
.L2:
	movq	%rdi, (%rsp)
	movq	%rsi, 8(%rsp)
	movq	%rdx, 16(%rsp)
	testw	%ax, %ax
	je	.L1
	testq	%rdi, %rdi
	jne	.L11
	xorl	%r9d, %r9d
	xorl	%r8d, %r8d
	xorl	%ecx, %ecx
	movl	$1, %edx
	xorl	%eax, %eax
	call	hookline.v1.build.tick.MAIN
	addq	$32, %rsp
	popq	%rbx
	ret
	.p2align 4,,10
	.p2align 3
.L3:
	testq	%rdi, %rdi
	je	.L10
	movl	$2, %ebx
.L9:
	testq	%rsi, %rsi
	je	.L6
	movzbl	(%rdi), %eax
	movl	$4096, %eax
	cmpq	%rax, %rsi
	cmovbe	%rsi, %rax
	leaq	-1(%rdi,%rax), %rax
	movzbl	(%rax), %eax
.L6:
	xorl	%r9d, %r9d
	xorl	%r8d, %r8d
	xorl	%ecx, %ecx
	xorl	%eax, %eax
	call	hookline.v1.build.tick.MAIN
	testq	%rbx, %rbx
	jne	.L7
	addq	$32, %rsp
	popq	%rbx
	ret
	.p2align 4,,10
	.p2align 3
.L21:
	movq	%rsp, %rsi
	movq	(%rdi), %rax
	xorl	%edx, %edx
	call	*%rax
	addq	$32, %rsp
	popq	%rbx
	ret
	.p2align 4,,10
	.p2align 3
.L11:
	movl	$1, %edx
	xorl	%ebx, %ebx
	jmp	.L9
.L10:
	xorl	%r9d, %r9d
	xorl	%r8d, %r8d
	xorl	%ecx, %ecx
	xorl	%edi, %edi
	xorl	%eax, %eax
	call	hookline.v1.build.tick.MAIN
	jmp	.L7
	.size	hookline_fire_of_build_tick.constprop.0, .-hookline_fire_of_build_tick.constprop.0
	.section	.rodata.str1.1,"aMS",@progbits,1
.LC0:
	.string	"c"
	.text
	.p2align 4
	.globl	fire_from_c
	.type	fire_from_c, @function
fire_from_c:
	.ifndef hookline.v1.build.tick.gate
.ifndef _.stapsdt.base
.pushsection .stapsdt.base,"aG",%progbits,.stapsdt.base,comdat
.weak _.stapsdt.base
.hidden _.stapsdt.base
_.stapsdt.base:
.byte 0
.popsection
.endif
.ifndef hookline.v1.module
.weak hookline_module_loaded
.hidden __start_hookline_hooks
.hidden __stop_hookline_hooks
.pushsection hookline_sites,"axG",%progbits,hookline.v1.module,comdat
.balign 4096
7710:
.reloc ., R_X86_64_NONE, _.stapsdt.base
.reloc ., R_X86_64_NONE, hookline.v1.module.gates
.reloc ., R_X86_64_NONE, hookline.v1.module.sites_end
.byte 0xf3, 0x0f, 0x1e, 0xfa
.byte 0x48, 0x8b, 0x05
.reloc ., R_X86_64_GOTPCREL, hookline_module_loaded - 4
.long 0
.byte 0x48, 0x8d, 0x3d
.long hookline.v1.module - . - 4
.byte 0x48, 0x85, 0xc0, 0x74, 0x02
.byte 0xff, 0xe0, 0xc3
7711:
.byte 0xf3, 0x0f, 0x1e, 0xfa
.byte 0x48, 0x8b, 0x05
.long hookline.v1.module.state - . - 4
.byte 0x48, 0x8d, 0x3d
.long hookline.v1.module - . - 4
.byte 0x48, 0x85, 0xc0, 0x74, 0x02
.byte 0xff, 0xe0, 0xc3
.popsection
.pushsection hookline_sites_end,"axG",%progbits,hookline.v1.module,comdat
.balign 4096
.weak hookline.v1.module.sites_end
.hidden hookline.v1.module.sites_end
hookline.v1.module.sites_end:
ret
.popsection
.pushsection .probes,"awG",%progbits,hookline.v1.module,comdat
.balign 4096
.weak hookline.v1.module.gates
.hidden hookline.v1.module.gates
hookline.v1.module.gates:
.quad 0
.popsection
.pushsection .bss.hookline,"awG",%nobits,hookline.v1.module,comdat
.balign 8
.weak hookline.v1.module.state
.hidden hookline.v1.module.state
hookline.v1.module.state:
.zero 8
.popsection
.pushsection hookline_hooks,"aG",%progbits,hookline.v1.module,comdat
.balign 4
.long 0
.popsection
.pushsection .init_array.00100,"awG",%init_array,hookline.v1.module,comdat
.balign 8
.quad 7710b
.popsection
.pushsection .fini_array.00100,"awG",%fini_array,hookline.v1.module,comdat
.balign 8
.quad 7711b
.popsection
.pushsection .note.hookline.module,"aG",%note,hookline.v1.module,comdat
.balign 4
.long 7702f - 7701f, 7704f - 7703f, 0x100 + 1
7701: .asciz "hookline"
7702: .balign 4
7703:
.weak hookline.v1.module
.hidden hookline.v1.module
hookline.v1.module:
.long __start_hookline_hooks - .
.long __stop_hookline_hooks - .
.long hookline.v1.module.state - .
7704: .balign 4
.popsection
.endif
.pushsection .probes,"awG",%progbits,hookline.v1.build.tick.gate,comdat
.balign 8
.weak hookline.v1.build.tick.gate
.hidden hookline.v1.build.tick.gate
hookline.v1.build.tick.gate:
.quad 0
.type hookline.v1.build.tick.gate,%object
.size hookline.v1.build.tick.gate, 8
.popsection
.pushsection .bss.hookline,"awG",%nobits,hookline.v1.build.tick.gate,comdat
.balign 8
.weak hookline.v1.build.tick.slot
.hidden hookline.v1.build.tick.slot
hookline.v1.build.tick.slot:
.zero 24
.popsection
.pushsection hookline_sites,"axG",%progbits,hookline.v1.build.tick.gate,comdat
.balign 16
.type hookline.v1.build.tick.MAIN,%function
.weak hookline.v1.build.tick.MAIN
.hidden hookline.v1.build.tick.MAIN
hookline.v1.build.tick.MAIN:
.reloc ., R_X86_64_NONE, hookline.v1.build.tick.gate
7720:
.byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0
ret
.size hookline.v1.build.tick.MAIN, . - 7720b
.popsection
.pushsection .note.stapsdt,"G",%note,hookline.v1.build.tick.gate,comdat
.balign 4
.long 7702f - 7701f, 7704f - 7703f, 3
7701: .asciz "stapsdt"
7702: .balign 4
7703:
.8byte 7720b, _.stapsdt.base, hookline.v1.build.tick.gate
.asciz "build", "tick"
.set .Lhookline_signs, 0
.set .Lhookline_words, 0
.set .Lhookline_signs, .Lhookline_signs + (((75 >> 7) & 1) << .Lhookline_words)
.set .Lhookline_words, .Lhookline_words + 1 + ((75 >> 6) & 1)
.set .Lhookline_word, 0
.noaltmacro
.irp place,"%rdi","%rsi","%rdx","%rcx","%r8","%r9","8(%rsp)","16(%rsp)","24(%rsp)","32(%rsp)","40(%rsp)","48(%rsp)"
.if .Lhookline_word < .Lhookline_words
.if .Lhookline_word
.ascii " "
.endif
.if (.Lhookline_signs >> .Lhookline_word) & 1
.ascii "-"
.endif
.ascii "8@\place"
.endif
.set .Lhookline_word, .Lhookline_word + 1
.endr
.byte 0
7704: .balign 4
.popsection
.pushsection hookline_hooks,"aG",%progbits,hookline.v1.build.tick.gate,comdat
.balign 4
7730: .long 7731f - 7730b
.long hookline.v1.build.tick.gate - .
.long hookline.v1.build.tick.slot - .
.long hookline.v1.build.tick.MAIN - .
.byte 0, 0 + 1
.asciz "build", "tick"
.2byte 75
.asciz "origin"
.balign 4
7731:
.popsection
.pushsection .note.hookline,"G",%note,hookline.v1.build.tick.gate,comdat
.balign 4
.long 7702f - 7701f, 7704f - 7703f, 1
7701: .asciz "hookline"
7702: .balign 4
7703:
.byte 0, 0 + 1
.asciz "build", "tick"
.2byte 75
.asciz "origin"
7704: .balign 4
.popsection
.endif
cmpq $0, hookline.v1.build.tick.gate(%rip)
	jne	.L24
	ret
	.p2align 4,,10
	.p2align 3
.L24:
	leaq	.LC0(%rip), %rdi
	movl	$1, %esi
	jmp	hookline_fire_of_build_tick.constprop.0
	.size	fire_from_c, .-fire_from_c
	.section	.note.GNU-stack,"",@progbits
