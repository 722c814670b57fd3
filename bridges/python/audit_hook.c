/* This is C because the interpreter's internal headers are. */
#define Py_BUILD_CORE_MODULE
#include "audit_hook.h"

#if PY_VERSION_HEX < 0x030C0000

#include <internal/pycore_runtime.h>

int hookline_remove_audit_hook(Py_AuditHookFunction hook) {
  /* Another thread may be inside the hook, so an entry is freed one removal later. */
  static _Py_AuditHookEntry* removed_last;

  /* The last member is where it should be, so this build has the layout of these headers. */
  if (PyInterpreterState_Main() != &_PyRuntime._main_interpreter) return 0;
  for (_Py_AuditHookEntry** link = &_PyRuntime.audit_hook_head; *link; link = &(*link)->next) {
    if ((*link)->hookCFunction != hook) continue;
    PyMem_RawFree(removed_last);
    removed_last = *link;
    *link = removed_last->next;
    break;
  }
  return 1;
}

#endif
