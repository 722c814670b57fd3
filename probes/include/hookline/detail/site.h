/* The gate test, and the assembly behind it.
 *
 * Everything that a hook needs (gate, slot, USDT sites, notes, table record) is one COMDAT group,
 * written in assembly inside the statement that tests the gate. That placement gives three things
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

#include <hookline/detail/items.h>

/* clang-format off */

#define HOOKLINE_PREFIX_ "hookline.v" HOOKLINE_PP_TEXT(HOOKLINE_LAYOUT_VERSION) "."
#define HOOKLINE_SYMBOL_(what, provider, name) HOOKLINE_PREFIX_ #provider "." #name "." #what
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
#define HOOKLINE_ASM_PLACES_ \
  "\"%%rdi\",\"%%rsi\",\"%%rdx\",\"%%rcx\",\"%%r8\",\"%%r9\",\"8(%%rsp)\",\"16(%%rsp)\"," \
  "\"24(%%rsp)\",\"32(%%rsp)\",\"40(%%rsp)\",\"48(%%rsp)\""
#define HOOKLINE_ASM_KEEP_(symbol) ".reloc ., R_X86_64_NONE, " symbol "\n"
/* Bytes, so that the code is the same under -masm=intel. */
#define HOOKLINE_ASM_NOTIFY_(load)                                                \
  ".byte 0xf3, 0x0f, 0x1e, 0xfa\n"                /* endbr64 */                   \
  ".byte 0x48, 0x8b, 0x05\n" load                 /* mov function(%rip), %rax */  \
  ".byte 0x48, 0x8d, 0x3d\n"                      /* lea module(%rip), %rdi */    \
  ".long " HOOKLINE_MODULE_ " - . - 4\n"                                          \
  ".byte 0x48, 0x85, 0xc0, 0x74, 0x02\n"          /* test %rax, %rax; jz 1f */    \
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
#define HOOKLINE_ASM_PLACES_ \
  "\"x0\",\"x1\",\"x2\",\"x3\",\"x4\",\"x5\",\"x6\",\"x7\",\"[sp]\",\"[sp, 8]\",\"[sp, 16]\"," \
  "\"[sp, 24]\""
#define HOOKLINE_ASM_KEEP_(symbol) ".reloc ., R_AARCH64_NONE, " symbol "\n"
#define HOOKLINE_ASM_NOTIFY_(load)              \
  "hint 34\n" /* bti c */                       \
  load                                          \
  "adrp x0, " HOOKLINE_MODULE_ "\n"             \
  "add x0, x0, :lo12:" HOOKLINE_MODULE_ "\n"    \
  "cbz x16, . + 8\n"                            \
  "br x16\n"                                    \
  "ret\n"
#define HOOKLINE_ASM_LOAD_WEAK_(symbol) \
  "adrp x16, :got:" symbol "\n" "ldr x16, [x16, :got_lo12:" symbol "]\n"
#define HOOKLINE_ASM_LOAD_LOCAL_(symbol) \
  "adrp x16, " symbol "\n" "ldr x16, [x16, :lo12:" symbol "]\n"
#define HOOKLINE_ASM_JUMP_TO_SECOND_ "hint 34\n" "mov x16, x1\n" "br x16\n"
#define HOOKLINE_ASM_JUMP_TO_THIRD_ "hint 34\n" "mov x16, x2\n" "br x16\n"

#endif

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
#define HOOKLINE_ASM_BASE_                                                   \
  ".ifndef _.stapsdt.base\n"                                                 \
  HOOKLINE_ASM_SECTION_(".stapsdt.base", "a", "progbits", ".stapsdt.base")   \
  HOOKLINE_ASM_LABEL_("_.stapsdt.base") ".byte 0\n"                          \
  ".popsection\n"                                                            \
  ".endif\n"

/* Priority 100 runs before, and ends after, every constructor that a program may declare. The
 * constructor is a root for --gc-sections, and keeps the pads and the base alive. */
#define HOOKLINE_ASM_MODULE_                                                                 \
  ".ifndef " HOOKLINE_MODULE_ "\n"                                                           \
  ".weak hookline_module_loaded\n"                                                           \
  ".hidden __start_hookline_hooks\n"                                                         \
  ".hidden __stop_hookline_hooks\n"                                                          \
  HOOKLINE_ASM_SECTION_("hookline_sites", "ax", "progbits", HOOKLINE_MODULE_)                \
  HOOKLINE_ASM_PAGE_                                                                         \
  "7710:\n"                                                                                  \
  HOOKLINE_ASM_KEEP_("_.stapsdt.base")                                                       \
  HOOKLINE_ASM_KEEP_(HOOKLINE_MODULE_ ".gates")                                              \
  HOOKLINE_ASM_KEEP_(HOOKLINE_MODULE_ ".sites_end")                                          \
  HOOKLINE_ASM_NOTIFY_(HOOKLINE_ASM_LOAD_WEAK_("hookline_module_loaded"))                    \
  "7711:\n"                                                                                  \
  HOOKLINE_ASM_NOTIFY_(HOOKLINE_ASM_LOAD_LOCAL_(HOOKLINE_MODULE_ ".state"))                  \
  ".popsection\n"                                                                            \
  HOOKLINE_ASM_SECTION_("hookline_sites_end", "ax", "progbits", HOOKLINE_MODULE_)            \
  HOOKLINE_ASM_PAGE_ HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".sites_end") "ret\n"              \
  ".popsection\n"                                                                            \
  HOOKLINE_ASM_SECTION_(".probes", "aw", "progbits", HOOKLINE_MODULE_)                       \
  HOOKLINE_ASM_PAGE_ HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".gates") ".quad 0\n"              \
  ".popsection\n"                                                                            \
  HOOKLINE_ASM_SECTION_(".bss.hookline", "aw", "nobits", HOOKLINE_MODULE_)                   \
  ".balign 8\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".state") ".zero 8\n"                   \
  ".popsection\n"                                                                            \
  HOOKLINE_ASM_SECTION_("hookline_hooks", "a", "progbits", HOOKLINE_MODULE_)                 \
  ".balign 4\n.long 0\n"                                                                     \
  ".popsection\n"                                                                            \
  HOOKLINE_ASM_SECTION_(".init_array.00100", "aw", "init_array", HOOKLINE_MODULE_)           \
  ".balign 8\n.quad 7710b\n"                                                                 \
  ".popsection\n"                                                                            \
  HOOKLINE_ASM_SECTION_(".fini_array.00100", "aw", "fini_array", HOOKLINE_MODULE_)           \
  ".balign 8\n.quad 7711b\n"                                                                 \
  ".popsection\n"                                                                            \
  HOOKLINE_ASM_NOTE_(".note.hookline.module", "a", HOOKLINE_MODULE_, HOOKLINE_NOTE_OWNER,    \
      HOOKLINE_PP_TEXT(HOOKLINE_MODULE_NOTE_BASE + HOOKLINE_LAYOUT_VERSION),                 \
      HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_)                                                  \
      ".long __start_hookline_hooks - .\n"                                                   \
      ".long __stop_hookline_hooks - .\n"                                                    \
      ".long " HOOKLINE_MODULE_ ".state - .\n")                                              \
  ".endif\n"

#define HOOKLINE_ASM_MODULE_LANE_                                                \
  ".ifndef " HOOKLINE_MODULE_LANE_ "\n"                                          \
  HOOKLINE_ASM_SECTION_(".bss.hookline", "aw", "nobits", HOOKLINE_MODULE_LANE_)  \
  ".balign 8\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_LANE_) ".zero 8\n"           \
  ".popsection\n"                                                                \
  ".endif\n"

/* The module's hookline_shortcut, as it is until a lane takes it over. */
#define HOOKLINE_ASM_MODULE_SHORTCUT_                                                    \
  ".ifndef " HOOKLINE_MODULE_SHORTCUT_ "\n"                                              \
  HOOKLINE_ASM_SECTION_(".text.hookline", "ax", "progbits", HOOKLINE_MODULE_SHORTCUT_)   \
  ".balign 4\n7740:\n" HOOKLINE_ASM_JUMP_TO_THIRD_ "7741:\n" HOOKLINE_ASM_JUMP_TO_SECOND_ \
  ".popsection\n"                                                                        \
  HOOKLINE_ASM_SECTION_(".data.hookline", "aw", "progbits", HOOKLINE_MODULE_SHORTCUT_)   \
  ".balign 16\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_SHORTCUT_) ".quad 7740b, 7741b\n"   \
  ".popsection\n"                                                                        \
  ".endif\n"

/* Only the compiler knows a field's type, so it hands the type and flags over as an operand, and
 * the assembler writes the text that depends on them. */
#define HOOKLINE_ASM_OPERAND_(type, name, flags, is_result) \
  , [field_##name] "i"(HOOKLINE_TYPE_OF_(type) + 256 * (flags))
#define HOOKLINE_ASM_COUNT_FIELD_(type, name, flags, is_result) " + 1"
#define HOOKLINE_ASM_SCHEMA_FIELD_(type, name, flags, is_result) \
  ".2byte %c[field_" #name "]\n.asciz \"" #name "\"\n"
#define HOOKLINE_ASM_SCHEMA_(provider, name, ...)                                               \
  ".byte %c[flags], 0" HOOKLINE_FIELDS_(ALL, HOOKLINE_ASM_COUNT_FIELD_, __VA_ARGS__) "\n"       \
  ".asciz \"" #provider "\", \"" #name "\"\n"                                                   \
  HOOKLINE_FIELDS_(ALL, HOOKLINE_ASM_SCHEMA_FIELD_, __VA_ARGS__)

#define HOOKLINE_ASM_ADD_ARGUMENT_(type, name, flags, is_result)                                \
  ".set .Lhookline_signs, .Lhookline_signs + (((%c[field_" #name "] >> 7) & 1) << .Lhookline_words)\n" \
  ".set .Lhookline_words, .Lhookline_words + 1 + ((%c[field_" #name "] >> 6) & 1)\n"
#define HOOKLINE_ASM_ARGUMENTS_(part, ...)                          \
  ".set .Lhookline_signs, 0\n"                                      \
  ".set .Lhookline_words, 0\n"                                      \
  HOOKLINE_FIELDS_(part, HOOKLINE_ASM_ADD_ARGUMENT_, __VA_ARGS__)   \
  ".set .Lhookline_words, .Lhookline_words + ((%c[flags] >> 4) & 1)\n" /* async */ \
  ".set .Lhookline_word, 0\n"                                       \
  ".noaltmacro\n" /* <sys/sdt.h> leaves the other syntax on */    \
  ".irp place," HOOKLINE_ASM_PLACES_ "\n"                           \
  ".if .Lhookline_word < .Lhookline_words\n"                        \
  ".if .Lhookline_word\n.ascii \" \"\n.endif\n"                     \
  ".if (.Lhookline_signs >> .Lhookline_word) & 1\n.ascii \"-\"\n.endif\n" \
  ".ascii \"8@\\place\"\n"                                          \
  ".endif\n"                                                        \
  ".set .Lhookline_word, .Lhookline_word + 1\n"                     \
  ".endr\n"                                                         \
  ".byte 0\n"

#define HOOKLINE_ASM_FUNCTION_(symbol, label) \
  ".balign " HOOKLINE_PP_TEXT(HOOKLINE_TWIN_DISTANCE) "\n" \
  ".type " symbol ",%%function\n"             \
  HOOKLINE_ASM_LABEL_(symbol)                 \
  label ":\n" HOOKLINE_ASM_SITE_CODE_         \
  ".size " symbol ", . - " label "b\n"

/* The note names a local label. ThinLTO can keep two copies of a group, and two notes with one
 * address would make a tracer count twice. */
#define HOOKLINE_ASM_SITE_(part, suffix, provider, name, ...)                                    \
  HOOKLINE_ASM_SECTION_("hookline_sites", "ax", "progbits", HOOKLINE_SYMBOL_(key, provider, name)) \
  HOOKLINE_ASM_KEEP_(HOOKLINE_SYMBOL_(gate, provider, name))                                     \
  HOOKLINE_ASM_FUNCTION_(HOOKLINE_SYMBOL_(part, provider, name) ".site", "7720")                 \
  HOOKLINE_ASM_FUNCTION_(HOOKLINE_SYMBOL_(part, provider, name) ".twin", "7721")                 \
  ".popsection\n"                                                                                \
  HOOKLINE_ASM_NOTE_(".note.stapsdt", "", HOOKLINE_SYMBOL_(key, provider, name), "stapsdt", "3", \
      ".8byte 7720b, _.stapsdt.base, " HOOKLINE_SYMBOL_(gate, provider, name) "\n"               \
      ".asciz \"" #provider "\", \"" #name suffix "\"\n"                                         \
      HOOKLINE_ASM_ARGUMENTS_(part, __VA_ARGS__))

#define HOOKLINE_ASM_SITES_EVENT_(...) HOOKLINE_ASM_SITE_(MAIN, "", __VA_ARGS__)
#define HOOKLINE_ASM_SITES_SPAN_(...) \
  HOOKLINE_ASM_SITE_(MAIN, "_begin", __VA_ARGS__) HOOKLINE_ASM_SITE_(END, "_end", __VA_ARGS__)

#define HOOKLINE_ASM_HOOK_(kind, provider, name, ...)                                       \
  HOOKLINE_ASM_GROUP_(kind, HOOKLINE_SYMBOL_(key, provider, name),                          \
                      HOOKLINE_SYMBOL_(gate, provider, name), provider, name, __VA_ARGS__)
#define HOOKLINE_ASM_GROUP_(kind, group, gate, provider, name, ...)                   \
  ".ifndef " gate "\n"                                                                \
  HOOKLINE_ASM_BASE_                                                                  \
  HOOKLINE_ASM_MODULE_                                                                \
  HOOKLINE_ASM_MODULE_LANE_                                                           \
  ".if %c[flags] & 32\n" HOOKLINE_ASM_MODULE_SHORTCUT_ ".endif\n"                     \
  HOOKLINE_ASM_SECTION_(".probes", "aw", "progbits", group)                           \
  ".balign 8\n" HOOKLINE_ASM_LABEL_(gate) ".quad 0\n"                                 \
  ".type " gate ",%%object\n.size " gate ", 8\n"                                      \
  ".popsection\n"                                                                     \
  HOOKLINE_ASM_SECTION_(".bss.hookline", "aw", "nobits", group)                       \
  ".balign 8\n" HOOKLINE_ASM_LABEL_(HOOKLINE_SYMBOL_(slot, provider, name)) ".zero 24\n" \
  HOOKLINE_ASM_LABEL_(group) ".zero 8\n"                                              \
  ".popsection\n"                                                                     \
  HOOKLINE_ASM_SITES_##kind##_(provider, name, __VA_ARGS__)                           \
  HOOKLINE_ASM_SECTION_("hookline_hooks", "a", "progbits", group)                     \
  ".balign 4\n" HOOKLINE_ASM_LABEL_(HOOKLINE_SYMBOL_(record, provider, name))         \
  "7730: .long 7731f - 7730b\n"                                                       \
  ".long " gate " - .\n"                                                              \
  ".long " HOOKLINE_SYMBOL_(slot, provider, name) " - .\n"                            \
  ".long " HOOKLINE_SYMBOL_(MAIN, provider, name) ".site - .\n"                       \
  HOOKLINE_ASM_SCHEMA_(provider, name, __VA_ARGS__)                                   \
  ".balign 4\n"                                                                       \
  ".if %c[flags] & 32\n.long " HOOKLINE_MODULE_SHORTCUT_ " - .\n.endif\n"             \
  ".long " HOOKLINE_MODULE_LANE_ " - .\n7731:\n"                                      \
  ".popsection\n"                                                                     \
  HOOKLINE_ASM_NOTE_(".note.hookline", "", group, HOOKLINE_NOTE_OWNER,                \
      HOOKLINE_PP_TEXT(HOOKLINE_LAYOUT_VERSION),                                      \
      HOOKLINE_ASM_SCHEMA_(provider, name, __VA_ARGS__))                              \
  ".endif\n"

#define HOOKLINE_ASM_INPUTS_(kind, ...)                                             \
  [flags] "i"(HOOKLINE_KIND_FLAG_##kind##_ | HOOKLINE_HOOK_FLAGS_(__VA_ARGS__) |    \
              HOOKLINE_HOOK_HAS_LANE)                                               \
  HOOKLINE_FIELDS_(ALL, HOOKLINE_ASM_OPERAND_, __VA_ARGS__)

/* The body of the function that tests a gate. `__inline__` tells the compiler not to judge the
 * statement's cost by the length of its text. */
#ifdef __x86_64__
#define HOOKLINE_TEST_GATE_(kind, word, provider, name, ...)                                     \
  bool hookline_open;                                                                            \
  __asm__ __volatile__ __inline__(                                                               \
      HOOKLINE_ASM_HOOK_(kind, provider, name, __VA_ARGS__)                                      \
      "{cmpq $0, %[gate]|cmp qword ptr %[gate], 0}"                                              \
      : "=@ccne"(hookline_open)                                                                  \
      : [gate] "m"(word), HOOKLINE_ASM_INPUTS_(kind, __VA_ARGS__));                              \
  return hookline_open;
#else
#define HOOKLINE_TEST_GATE_(kind, word, provider, name, ...)                                     \
  __asm__ __volatile__ __inline__(                                                               \
      HOOKLINE_ASM_HOOK_(kind, provider, name, __VA_ARGS__)                                      \
      :                                                                                          \
      : HOOKLINE_ASM_INPUTS_(kind, __VA_ARGS__));                                                \
  return __atomic_load_n(&(word), __ATOMIC_RELAXED) != 0;
#endif

/* clang-format on */

#endif
