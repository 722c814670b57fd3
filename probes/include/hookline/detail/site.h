/* The assembly behind a hook.
 *
 * Everything that a hook needs (gate, slot, USDT sites, notes, table record) is one COMDAT group,
 * written by an assembly statement in each function that uses the hook. That gives three things
 * that C cannot express: a hook that is declared and never used leaves no trace; C and C++ files,
 * however many, share one gate and one site; and no optimiser can clone, fold or inline the site.
 *
 * A site is a function that does nothing, so its arguments sit where the calling convention puts
 * them, in forms that every tracer reads. Sites live in a section named like a C identifier, which
 * linkers exempt from identical code folding.
 *
 * One more group exists once in each module. It holds a constructor that announces the module to
 * the registry if there is one, a note by which a later registry finds it, and three pads. lld
 * lets segments share a file page, and the kernel miscounts a semaphore when the page of the gate
 * or of the site is mapped twice. The pads give both their own pages. */
#ifndef HOOKLINE_DETAIL_SITE_H
#define HOOKLINE_DETAIL_SITE_H

#include <hookline/detail/platform.h>
#include <hookline/detail/preprocessor.h>
#include <hookline/layout.h>

/* clang-format off */

#define HOOKLINE_PREFIX_ "hookline.v" HOOKLINE_PP_TEXT(HOOKLINE_LAYOUT_VERSION) "."
#define HOOKLINE_MODULE_ HOOKLINE_PREFIX_ "module"
#define HOOKLINE_MODULE_LANE_ HOOKLINE_MODULE_ ".lane"
#define HOOKLINE_MODULE_SHORTCUT_ HOOKLINE_MODULE_ ".shortcut"

#ifdef __x86_64__

#ifndef HOOKLINE_PAGE_SIZE
#define HOOKLINE_PAGE_SIZE 4096
#endif
/* The note names the one-byte nop, which every kernel can probe. Newer kernels turn a probe on
 * the ten-byte one into a call, and the collector moves there when it finds that they do. */
#define HOOKLINE_ASM_SITE_CODE_ ".byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n" "ret\n"
#define HOOKLINE_ASM_PLACES_                                                              \
  "\"%%rdi\",\"%%rsi\",\"%%rdx\",\"%%rcx\",\"%%r8\",\"%%r9\",\"8(%%rsp)\",\"16(%%rsp)\"," \
  "\"24(%%rsp)\",\"32(%%rsp)\",\"40(%%rsp)\",\"48(%%rsp)\""
#define HOOKLINE_ASM_NO_RELOCATION_ "R_X86_64_NONE"
/* Bytes, so that the code is the same under -masm=intel. */
#define HOOKLINE_ASM_NOTIFY_(load)                                               \
  ".byte 0xf3, 0x0f, 0x1e, 0xfa\n"                /* endbr64 */                  \
  ".byte 0x48, 0x8b, 0x05\n" load                 /* mov function(%rip), %rax */ \
  ".byte 0x48, 0x8d, 0x3d\n"                      /* lea module(%rip), %rdi */   \
  ".long " HOOKLINE_MODULE_ " - . - 4\n"                                         \
  ".byte 0x48, 0x85, 0xc0, 0x74, 0x02\n"          /* test %rax, %rax; jz 1f */   \
  ".byte 0xff, 0xe0, 0xc3\n"                      /* jmp *%rax; 1: ret */
#define HOOKLINE_ASM_LOAD_WEAK_(symbol) \
  ".reloc ., R_X86_64_GOTPCREL, " symbol " - 4\n" ".long 0\n"
#define HOOKLINE_ASM_LOAD_LOCAL_(symbol) ".long " symbol " - . - 4\n"
#define HOOKLINE_ASM_JUMP_TO_SECOND_ ".byte 0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0xe6\n" /* jmp *%rsi */
#define HOOKLINE_ASM_JUMP_TO_THIRD_ ".byte 0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0xe2\n"  /* jmp *%rdx */

#else

#ifndef HOOKLINE_PAGE_SIZE
#define HOOKLINE_PAGE_SIZE 65536
#endif
#define HOOKLINE_ASM_SITE_CODE_ "nop\n" "ret\n"
#define HOOKLINE_ASM_PLACES_                                                                   \
  "\"x0\",\"x1\",\"x2\",\"x3\",\"x4\",\"x5\",\"x6\",\"x7\",\"[sp]\",\"[sp, 8]\",\"[sp, 16]\"," \
  "\"[sp, 24]\""
#define HOOKLINE_ASM_NO_RELOCATION_ "R_AARCH64_NONE"
#define HOOKLINE_ASM_NOTIFY_(load)           \
  "hint 34\n" /* bti c */                    \
  load                                       \
  "adrp x0, " HOOKLINE_MODULE_ "\n"          \
  "add x0, x0, :lo12:" HOOKLINE_MODULE_ "\n" \
  "cbz x16, . + 8\n"                         \
  "br x16\n"                                 \
  "ret\n"
#define HOOKLINE_ASM_LOAD_WEAK_(symbol) \
  "adrp x16, :got:" symbol "\n" "ldr x16, [x16, :got_lo12:" symbol "]\n"
#define HOOKLINE_ASM_LOAD_LOCAL_(symbol) \
  "adrp x16, " symbol "\n" "ldr x16, [x16, :lo12:" symbol "]\n"
#define HOOKLINE_ASM_JUMP_TO_SECOND_ "hint 34\n" "mov x16, x1\n" "br x16\n"
#define HOOKLINE_ASM_JUMP_TO_THIRD_ "hint 34\n" "mov x16, x2\n" "br x16\n"

#endif

#define HOOKLINE_ASM_KEEP_(symbol) ".reloc ., " HOOKLINE_ASM_NO_RELOCATION_ ", " symbol "\n"
#define HOOKLINE_ASM_SECTION_(name, flags, type, group) \
  ".pushsection " name ",\"" flags "G\",%%" type "," group ",comdat\n"
#define HOOKLINE_ASM_LABEL_(symbol) ".weak " symbol "\n.hidden " symbol "\n" symbol ":\n"
#define HOOKLINE_ASM_PAGE_ ".balign " HOOKLINE_PP_TEXT(HOOKLINE_PAGE_SIZE) "\n"

#define HOOKLINE_ASM_NOTE_(section, flags, group, owner, type, body) \
  HOOKLINE_ASM_SECTION_(section, flags, "note", group)               \
  ".balign 4\n"                                                      \
  ".long 7702f - 7701f, 7704f - 7703f, " type "\n"                   \
  "7701: .asciz \"" owner "\"\n"                                     \
  "7702: .balign 4\n"                                                \
  "7703:\n" body                                                     \
  "7704: .balign 4\n"                                                \
  ".popsection\n"

/* Tracers compare this symbol with its section to detect prelinking. <sys/sdt.h> shares it. */
#define HOOKLINE_ASM_BASE_                                                 \
  ".ifndef _.stapsdt.base\n"                                               \
  HOOKLINE_ASM_SECTION_(".stapsdt.base", "a", "progbits", ".stapsdt.base") \
  HOOKLINE_ASM_LABEL_("_.stapsdt.base") ".byte 0\n"                        \
  ".popsection\n"                                                          \
  ".endif\n"

/* Priority 100 runs before, and ends after, every constructor that a program may declare. The
 * constructor is a root for --gc-sections, and keeps the pads and the base alive. */
#define HOOKLINE_ASM_MODULE_                                                              \
  ".ifndef " HOOKLINE_MODULE_ "\n"                                                        \
  ".weak hookline_module_loaded\n"                                                        \
  ".hidden __start_hookline_hooks\n"                                                      \
  ".hidden __stop_hookline_hooks\n"                                                       \
  HOOKLINE_ASM_SECTION_("hookline_sites", "ax", "progbits", HOOKLINE_MODULE_)             \
  HOOKLINE_ASM_PAGE_                                                                      \
  "7710:\n"                                                                               \
  HOOKLINE_ASM_KEEP_("_.stapsdt.base")                                                    \
  HOOKLINE_ASM_KEEP_(HOOKLINE_MODULE_ ".gates")                                           \
  HOOKLINE_ASM_KEEP_(HOOKLINE_MODULE_ ".sites_end")                                       \
  HOOKLINE_ASM_NOTIFY_(HOOKLINE_ASM_LOAD_WEAK_("hookline_module_loaded"))                 \
  "7711:\n"                                                                               \
  HOOKLINE_ASM_NOTIFY_(HOOKLINE_ASM_LOAD_LOCAL_(HOOKLINE_MODULE_ ".state"))               \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_("hookline_sites_end", "ax", "progbits", HOOKLINE_MODULE_)         \
  HOOKLINE_ASM_PAGE_ HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".sites_end") "ret\n"           \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".probes", "aw", "progbits", HOOKLINE_MODULE_)                    \
  HOOKLINE_ASM_PAGE_ HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".gates") ".quad 0\n"           \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".bss.hookline", "aw", "nobits", HOOKLINE_MODULE_)                \
  ".balign 8\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".state") ".zero 8\n"                \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_("hookline_hooks", "a", "progbits", HOOKLINE_MODULE_)              \
  ".balign 4\n.long 0\n"                                                                  \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".init_array.00100", "aw", "init_array", HOOKLINE_MODULE_)        \
  ".balign 8\n.quad 7710b\n"                                                              \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".fini_array.00100", "aw", "fini_array", HOOKLINE_MODULE_)        \
  ".balign 8\n.quad 7711b\n"                                                              \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_NOTE_(".note.hookline.module", "a", HOOKLINE_MODULE_, HOOKLINE_NOTE_OWNER, \
      HOOKLINE_PP_TEXT(HOOKLINE_MODULE_NOTE_BASE + HOOKLINE_LAYOUT_VERSION),              \
      HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_)                                               \
      ".long __start_hookline_hooks - .\n"                                                \
      ".long __stop_hookline_hooks - .\n"                                                 \
      ".long " HOOKLINE_MODULE_ ".state - .\n")                                           \
  ".endif\n"

#define HOOKLINE_ASM_MODULE_LANE_                                               \
  ".ifndef " HOOKLINE_MODULE_LANE_ "\n"                                         \
  HOOKLINE_ASM_SECTION_(".bss.hookline", "aw", "nobits", HOOKLINE_MODULE_LANE_) \
  ".balign 8\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_LANE_) ".zero 8\n"          \
  ".popsection\n"                                                               \
  ".endif\n"

#define HOOKLINE_ASM_FUNCTION_(symbol, code)                        \
  ".type " symbol ",%%function\n" HOOKLINE_ASM_LABEL_(symbol) code \
  ".size " symbol ", . - " symbol "\n"

/* The module's hookline_shortcut, as it is until a lane takes it over. Its code needs symbols: BOLT
 * takes nameless code for bad padding, and leaves the function before it calling the old sites. */
#define HOOKLINE_ASM_MODULE_SHORTCUT_                                                     \
  ".ifndef " HOOKLINE_MODULE_SHORTCUT_ "\n"                                               \
  HOOKLINE_ASM_SECTION_(".text.hookline", "ax", "progbits", HOOKLINE_MODULE_SHORTCUT_)    \
  ".balign 16\n"                                                                          \
  HOOKLINE_ASM_FUNCTION_(HOOKLINE_MODULE_SHORTCUT_ ".begin", HOOKLINE_ASM_JUMP_TO_THIRD_) \
  HOOKLINE_ASM_FUNCTION_(HOOKLINE_MODULE_SHORTCUT_ ".end", HOOKLINE_ASM_JUMP_TO_SECOND_)  \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".data.hookline", "aw", "progbits", HOOKLINE_MODULE_SHORTCUT_)    \
  ".balign 16\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_SHORTCUT_)                           \
  ".quad " HOOKLINE_MODULE_SHORTCUT_ ".begin, " HOOKLINE_MODULE_SHORTCUT_ ".end\n"        \
  ".popsection\n"                                                                         \
  ".endif\n"

/* `__inline__` tells the compiler not to judge a statement's cost by the length of its text. */
#define HOOKLINE_EMIT_ __asm__ __volatile__ __inline__

static HOOKLINE_INLINE_ void hookline_emit_module_(void) {
  HOOKLINE_EMIT_(HOOKLINE_ASM_BASE_ HOOKLINE_ASM_MODULE_ HOOKLINE_ASM_MODULE_LANE_ : :);
}

static HOOKLINE_INLINE_ void hookline_emit_shortcut_(void) {
  HOOKLINE_EMIT_(HOOKLINE_ASM_MODULE_SHORTCUT_ : :);
}

#define HOOKLINE_EMIT_MODULE_FOR_EVENT_ hookline_emit_module_()
#define HOOKLINE_EMIT_MODULE_FOR_SPAN_ hookline_emit_module_()
#define HOOKLINE_EMIT_MODULE_FOR_CALLS_ hookline_emit_module_(), hookline_emit_shortcut_()

/* The rest is expanded for every hook that a file declares, so it is spelled out in few tokens and
 * without the macros above. `hook` is the start of the hook's symbols, as one string. */
#if HOOKLINE_LAYOUT_VERSION != 1 || HOOKLINE_TWIN_DISTANCE != 16
#error "the text below spells out layout 1"
#endif

/* Only the compiler knows a field's type, so it hands the type and flags over as an operand, and
 * the assembler writes the text that depends on them. */
#define HOOKLINE_ASM_OPERAND_(type, name, key, flags, ...) \
  , [field_##name] "i"(hookline_code_of_##key + 256 * flags)
#define HOOKLINE_ASM_LIST_FIELD_(type, name, ...) ",%c[field_" #name "]"
#define HOOKLINE_ASM_SCHEMA_FIELD_(type, name, ...) \
  ".2byte %c[field_" #name "]\n.asciz \"" #name "\"\n"

/* The two functions of one part, and its USDT note, whose last string lists the arguments. An async
 * span has its token among them. The note names a local label: ThinLTO can keep two copies of a
 * group, and two notes with one address would make a tracer count twice. */
#define HOOKLINE_ASM_SITE_(hook, part, at_end, probe, operands)                      \
  ".pushsection hookline_sites,\"axG\",%%progbits," hook ".key,comdat\n"             \
  ".reloc ., " HOOKLINE_ASM_NO_RELOCATION_ ", " hook ".gate\n"                       \
  ".balign 16\n7720:\n"                                                              \
  ".irp function," hook part ".site," hook part ".twin\n"                            \
  ".balign 16\n.type \\function,%%function\n.weak \\function\n.hidden \\function\n"  \
  "\\function:\n7721:\n" HOOKLINE_ASM_SITE_CODE_ ".size \\function, . - 7721b\n"     \
  ".endr\n.popsection\n"                                                             \
  ".pushsection .note.stapsdt,\"G\",%%note," hook ".key,comdat\n"                    \
  ".balign 4\n.long 8, 7723f - 7722f, 3\n.asciz \"stapsdt\"\n"                       \
  "7722: .8byte 7720b, _.stapsdt.base, " hook ".gate\n"                              \
  ".asciz \"" probe "\"\n"                                                           \
  ".set .Lhl_signs, 0\n.set .Lhl_words, 0\n"                                         \
  ".irp field,0" operands "\n.if \\field && (((\\field >> 11) & 1) == " at_end ")\n" \
  ".set .Lhl_signs, .Lhl_signs + (((\\field >> 7) & 1) << .Lhl_words)\n"             \
  ".set .Lhl_words, .Lhl_words + 1 + ((\\field >> 6) & 1)\n.endif\n.endr\n"          \
  ".set .Lhl_words, .Lhl_words + ((%c[flags] >> 4) & 1)\n.set .Lhl_word, 0\n"        \
  ".irp place," HOOKLINE_ASM_PLACES_ "\n.if .Lhl_word < .Lhl_words\n"                \
  ".if .Lhl_word\n.ascii \" \"\n.endif\n"                                            \
  ".if (.Lhl_signs >> .Lhl_word) & 1\n.ascii \"-\"\n.endif\n"                        \
  ".ascii \"8@\\place\"\n.endif\n.set .Lhl_word, .Lhl_word + 1\n.endr\n"             \
  ".byte 0\n7723: .balign 4\n.popsection\n"

#define HOOKLINE_ASM_EVENT_SITES_(hook, probe, operands) \
  HOOKLINE_ASM_SITE_(hook, ".MAIN", "0", probe, operands)
#define HOOKLINE_ASM_CALLS_SITES_ HOOKLINE_ASM_SPAN_SITES_
#define HOOKLINE_ASM_SPAN_SITES_(hook, probe, operands)            \
  HOOKLINE_ASM_SITE_(hook, ".MAIN", "0", probe "_begin", operands) \
  HOOKLINE_ASM_SITE_(hook, ".END", "1", probe "_end", operands)

/* In order: the gate, the slot and the lane's key, the sites, the record, and the schema's note.
 * <sys/sdt.h> leaves the assembler's other macro syntax on. */
#define HOOKLINE_ASM_HOOK_(sites, hook, probe, count, operands, fields)              \
  ".ifndef " hook ".gate\n.noaltmacro\n"                                             \
  ".irp symbol," hook ".gate," hook ".slot," hook ".key," hook ".record\n"           \
  ".weak \\symbol\n.hidden \\symbol\n.endr\n"                                        \
  ".pushsection .probes,\"awG\",%%progbits," hook ".key,comdat\n"                    \
  ".balign 8\n" hook ".gate: .quad 0\n"                                              \
  ".type " hook ".gate,%%object\n.size " hook ".gate, 8\n.popsection\n"              \
  ".pushsection .bss.hookline,\"awG\",%%nobits," hook ".key,comdat\n"                \
  ".balign 8\n" hook ".slot: .zero 24\n" hook ".key: .zero 8\n.popsection\n"         \
  sites(hook, probe, operands)                                                       \
  ".pushsection hookline_hooks,\"aG\",%%progbits," hook ".key,comdat\n"              \
  ".balign 4\n" hook ".record:\n7730: .long 7731f - 7730b\n"                         \
  ".long " hook ".gate - .\n.long " hook ".slot - .\n.long " hook ".MAIN.site - .\n" \
  ".byte %c[flags], " count " - 1\n.asciz \"" probe "\"\n" fields                    \
  ".balign 4\n.if %c[flags] & 32\n.long hookline.v1.module.shortcut - .\n.endif\n"   \
  ".long hookline.v1.module.lane - .\n7731:\n.popsection\n"                          \
  ".pushsection .note.hookline,\"G\",%%note," hook ".key,comdat\n"                   \
  ".balign 4\n.long 9, 7733f - 7732f, 1\n.asciz \"hookline\"\n.balign 4\n"           \
  "7732: .byte %c[flags], " count " - 1\n.asciz \"" probe "\"\n" fields              \
  "7733: .balign 4\n.popsection\n.endif\n"

/* clang -Wpedantic holds assembly text to C's limit on the length of a string. */
#if defined(__clang__) && !defined(__cplusplus)
#define HOOKLINE_LONG_TEXT_BEGIN_ __extension__({
#define HOOKLINE_LONG_TEXT_END_ });
#else
#define HOOKLINE_LONG_TEXT_BEGIN_
#define HOOKLINE_LONG_TEXT_END_
#endif

/* The statements that define a hook's group. They add no instruction. */
#define HOOKLINE_EMIT_HOOK_(kind, hook, provider, name, hook_flags, n, ...)                 \
  HOOKLINE_LONG_TEXT_BEGIN_                                                                 \
    HOOKLINE_EMIT_MODULE_FOR_##kind;                                                        \
    HOOKLINE_EMIT_(                                                                         \
        HOOKLINE_ASM_HOOK_(HOOKLINE_ASM_##kind##SITES_, hook, #provider "\", \"" #name, #n, \
                           HOOKLINE_PP_EACH_##n(HOOKLINE_ASM_LIST_FIELD_, __VA_ARGS__),     \
                           HOOKLINE_PP_EACH_##n(HOOKLINE_ASM_SCHEMA_FIELD_, __VA_ARGS__))   \
        :                                                                                   \
        : [flags] "i"(hook_flags | HOOKLINE_HOOK_HAS_LANE)                                  \
          HOOKLINE_PP_EACH_##n(HOOKLINE_ASM_OPERAND_, __VA_ARGS__));                        \
  HOOKLINE_LONG_TEXT_END_

/* clang-format on */

#endif
