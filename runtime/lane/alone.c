/* The lane in a program that links no registry. If it does link one after all, the registry's
 * versions of these two functions take their place. */
#include "lane.c" /* NOLINT(bugprone-suspicious-include) */

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __ELF__
__attribute__((weak))
#endif
const char*
hookline_intern(const char* text, size_t size) {
  return hookline_lane_intern(text, size);
}

#ifndef _WIN32
/* Before the program's constructors, so that its own fork handlers may intern. */
#ifdef __ELF__
__attribute__((constructor(101)))
#else
__attribute__((constructor))
#endif
static void
hkl_expect_forks_early(void) {
  hookline_lane_expect_forks();
}
#endif

#if HOOKLINE_ACTIVE
/* An agent may have brought a registry, which has to hear of new modules too. Its note leads to two
 * pointers. The second is that to the table of the registry that was chosen, if one was, and the
 * table begins with the function for this. */
HKL_VISITOR(hkl_find_registry) {
  enum { registry_note_type = 0x201 };
  const int32_t* note = (const int32_t*)hkl_find_note(module, registry_note_type);
  if (note != NULL) *(void**)data = HKL_LOAD(((void**)hkl_follow(note))[1]);
  return *(void**)data != NULL;
}

/* Each module's constructor calls this through a weak reference. */
HOOKLINE_API void hookline_module_loaded(const struct hookline_module* hooks);
__attribute__((weak, used)) void hookline_module_loaded(const struct hookline_module* hooks) {
  typedef int add_module(const struct hookline_module* hooks);
  void* table = NULL;
  hookline_lane_connect(hooks);
  if (hkl_for_each_module(hkl_find_registry, &table) != 0) (*(add_module**)table)(hooks);
}
#endif

#ifdef __cplusplus
}
#endif
