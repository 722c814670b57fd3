/* The standard events of a language runtime. The collector reports them under the names that it
 * uses for HotSpot, CPython, Ruby and PHP. A hook that a program never fires costs it nothing.
 *
 * C++ names them hookline::vm::gc and so on; both languages accept vm_gc. */
#ifndef HOOKLINE_VM_H
#define HOOKLINE_VM_H

#include <hookline/hook.h>

#ifdef __cplusplus
namespace hookline::vm {
#endif

/* One collection, concurrent phases included. */
HOOKLINE_SPAN(vm, gc, (hookline_str, collector), (hookline_amount, freed_bytes, at_end));

/* Time for which the collector stops the program. */
HOOKLINE_SPAN(vm, gc_pause);

/* A class, module or file of code. */
HOOKLINE_HOOK(vm, class_load, (hookline_str, name));
HOOKLINE_HOOK(vm, class_unload, (hookline_str, name));

/* One call. */
HOOKLINE_SPAN(vm, method, hot, (hookline_symbol, name));

#ifdef __cplusplus
}  // namespace hookline::vm

using hookline::vm::vm_class_load, hookline::vm::vm_class_unload;
using hookline::vm::vm_gc, hookline::vm::vm_gc_begin, hookline::vm::vm_gc_end;
using hookline::vm::vm_gc_pause, hookline::vm::vm_gc_pause_begin, hookline::vm::vm_gc_pause_end;
using hookline::vm::vm_method, hookline::vm::vm_method_begin, hookline::vm::vm_method_end;
#endif

#endif
