#include "controls.h"

#include <hookline/detail/preprocessor.h>
#include <hookline/layout.h>

extern "C" __attribute__((weak, visibility("hidden"))) const char hookline_runtime_name[24] = "";

// They lie among the hooks' sites and gates, which have pages of their own. They have no USDT
// note, so that a tracer that takes every probe cannot make the offer.
// clang-format off
#define HOOKLINE_CONTROL_SITE(name)                                \
  ".balign 16\n.globl " name "\n.hidden " name "\n.type " name ",%function\n" \
  name ":\nnop\nret\n.size " name ", . - " name "\n"

asm(".pushsection hookline_sites,\"ax\",%progbits\n"
    HOOKLINE_CONTROL_SITE("hookline_lane_wanted")
    HOOKLINE_CONTROL_SITE("hookline_lane_made")
    HOOKLINE_CONTROL_SITE("hookline_lane_offered")
    HOOKLINE_CONTROL_SITE("hookline_lane_times_all")
    ".popsection\n"
    ".pushsection .probes,\"aw\",%progbits\n"
    ".balign 8\n"
    ".globl hookline_lane_semaphores\n"
    ".hidden hookline_lane_semaphores\n"
    "hookline_lane_semaphores: .quad 0\n"
    ".popsection\n"
    ".pushsection .note.hookline.lane,\"\",%note\n"
    ".balign 4\n"
    ".long 9, 64, " HOOKLINE_PP_TEXT(HOOKLINE_LANE_VERSION) "\n"
    ".asciz \"" HOOKLINE_NOTE_OWNER "\"\n"
    ".balign 4\n"
    ".8byte hookline_lane_wanted, hookline_lane_semaphores\n"
    ".8byte hookline_lane_made, hookline_lane_semaphores + 2\n"
    ".8byte hookline_lane_offered, hookline_lane_semaphores + 4\n"
    ".8byte hookline_lane_times_all, hookline_lane_semaphores + 6\n"
    ".popsection");
// clang-format on
