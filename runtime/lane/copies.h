/* Takes a retired name to every copy of the lane in the process.
 *
 * A program and its libraries may each hold a copy. A name may then be interned in one, and be
 * counted in another. So each copy is marked by a note, which leads to its two functions for this.
 */
#ifndef HKL_COPIES_H
#define HKL_COPIES_H

#include "interning.h"
#include "modules.h"
#include "paths.h"

#define HKL_COPY_NOTE_TYPE 0x203

/* Copies of different releases meet, so this can only grow. The functions are null before the
 * copy's constructor, when its module may not even be relocated. */
struct hkl_copy {
  bool (*release)(const char* name, void** to_free);
  void (*forget)(const char* name);
  bool has_company;
};

extern HKL_IN_MODULE struct hkl_copy hookline_lane_copy;
__attribute__((used)) struct hkl_copy hookline_lane_copy;

/* clang-format off */
__asm__(".pushsection .note.hookline.names,\"a\",%note\n"
        ".balign 4\n"
        ".long 9, 4, " HOOKLINE_PP_TEXT(HKL_COPY_NOTE_TYPE) "\n"
        ".asciz \"" HOOKLINE_NOTE_OWNER "\"\n"
        ".balign 4\n"
        ".long hookline_lane_copy - .\n"
        ".popsection");
/* clang-format on */

/* Null unless the module has another copy than this, and that is running. */
HKL_COLD struct hkl_copy* hkl_other_copy_in(const struct hkl_module* module) {
  const int32_t* note = (const int32_t*)hkl_find_note(module, HKL_COPY_NOTE_TYPE);
  struct hkl_copy* copy = note != NULL ? (struct hkl_copy*)hkl_follow(note) : NULL;
  return copy != NULL && copy != &hookline_lane_copy && HKL_LOAD(copy->forget) != NULL ? copy
                                                                                       : NULL;
}

HKL_VISITOR(hkl_greet_copy) {
  struct hkl_copy* copy = hkl_other_copy_in(module);
  if (copy == NULL) return 0;
  HKL_PUBLISH(copy->has_company, true);
  HKL_PUBLISH(hookline_lane_copy.has_company, true);
  return 0;
}

HKL_COLD __attribute__((constructor(101))) void hkl_announce_copy(void) {
  hookline_lane_copy.release = hkl_release_name;
  HKL_PUBLISH(hookline_lane_copy.forget, &hkl_forget_name);
  hkl_for_each_module(hkl_greet_copy, NULL);
}

struct hkl_retirement {
  const char* name;
  void* to_free;
};

HKL_VISITOR(hkl_release_in_copy) {
  struct hkl_retirement* retirement = (struct hkl_retirement*)data;
  const struct hkl_copy* copy = hkl_other_copy_in(module);
  return copy != NULL && copy->release(retirement->name, &retirement->to_free);
}

HKL_VISITOR(hkl_forget_in_copy) {
  const struct hkl_copy* copy = hkl_other_copy_in(module);
  if (copy != NULL) copy->forget(((struct hkl_retirement*)data)->name);
  return 0;
}

/* For a name that nobody holds in this copy. */
static void hkl_retire_everywhere(const char* name, void** to_free) {
  struct hkl_retirement retirement = {name, *to_free};
  if (HKL_LOAD(hookline_lane_copy.has_company)) {
    if (hkl_for_each_module(hkl_release_in_copy, &retirement) != 0) return;
    hkl_for_each_module(hkl_forget_in_copy, &retirement);
  }
  hkl_forget_name(name);
  *to_free = retirement.to_free;
}

#endif
