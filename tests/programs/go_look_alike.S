/* The least that passes for a Go program on x86-64, as a seed for the fuzzer. It is never run.
 * VERSION is Go's minor version. */

#define FUNCTIONS(each) \
  each(stop, "runtime.stopTheWorldWithSema"); each(start, "runtime.startTheWorldWithSema"); \
  each(other, "runtime.stopTheWorld"); each(closure, "runtime.stopTheWorld.func1"); \
  each(gc, "runtime.gcStart"); each(cycle, "runtime.(*gcControllerState).startCycle"); \
  each(live, "runtime.(*gcControllerState).resetLive"); each(ending, "runtime.gcMarkTermination"); \
  each(before, "runtime.(*gcCPULimiterState).startGCTransition"); \
  each(after, "runtime.(*gcCPULimiterState).finishGCTransition"); \
  each(goal, "runtime.gcPaceScavenger"); each(panic, "runtime.gopanic"); \
  each(recovery, "runtime.recovery"); each(jump, "runtime.gogo"); \
  each(clock, "runtime.nanotime1"); each(work, "main.work")

/* One body has all that the analysis looks for in any function. */
#define CODE(id, name) \
  id: cmp 16(%r14), %rsp; jbe 1f; push %rbp; lea reasons(%rip), %rcx; call clock; mov %rax, %rbx; \
  call jump; incl cycles(%rip); incl cycles+4(%rip); pop %rbp; ret; 1: call gc; jmp id
#define NAME(id, name) id##_name: .asciz name
#define ROW(id, name) .long id - text, id##_record - index
#if VERSION >= 20
#define FIRST_LINE .long 0;
#else
#define FIRST_LINE
#endif
#define RECORD(id, name) \
  id##_record: .long id - text, id##_name - names, 0, 0, 0, 0, 0, 3, 0; FIRST_LINE \
  .byte 0, 0, 0, 4; .long 0, 0, 1, -1, -1, -1, 0
#define SLICE(start, size) .quad start, size, size
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

.text
text: FUNCTIONS(CODE)
text_end:

.section .rodata
header: .long 0xfffffff0 + (VERSION >= 20 && 1)
names: FUNCTIONS(NAME)
inlined_name: .asciz "main.inlined"
reason: .ascii "GC mark termination"
steps: .byte 0, 2, 1, 0
.balign 8
calls: .long 0, inlined_name - names, 0, inlined_name - names, 0
index: FUNCTIONS(ROW)
.long text_end - text, 0
records: FUNCTIONS(RECORD)
table_end:

.section .go.buildinfo, "aw"
.ascii "\377 Go buildinf:\10\2"
.zero 16
.ascii "\6go1.", TEXT(VERSION)

.section .noptrdata, "aw"
.balign 8
.quad header
SLICE(names, reason - names); SLICE(steps, 1); SLICE(steps, 1); SLICE(steps, 4)
SLICE(index, table_end - index); SLICE(index, (records - index) / 8)
.quad 0, text, text_end, text, text_end
.zero 8 * (11 + 2 * (VERSION >= 20 && 1))
.quad header, table_end, header, calls
reasons: .quad reason, 0, reason, 19
cycles: .long 0, 0
