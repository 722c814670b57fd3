/* Python can add an audit hook but not remove one, and any hook slows `id`, `open` and others. */
#pragma once

#include <Python.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns 0 if this build of Python does not allow it, and otherwise the hook is not there. */
int hookline_remove_audit_hook(Py_AuditHookFunction hook);

#ifdef __cplusplus
}
#endif
