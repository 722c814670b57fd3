/* The standard events of a language runtime. The collector reports them under the names that it
 * uses for HotSpot, CPython, Ruby and PHP. A hook that a program never fires costs it nothing.
 *
 * C++ names them hookline::vm::gc and so on; both languages accept vm_gc. */
#ifndef HOOKLINE_VM_H
#define HOOKLINE_VM_H

#include <hookline/hook.h>

#ifdef __cplusplus
namespace hookline {
namespace vm {
#endif

/* One collection, concurrent phases included. It may end on another thread. */
HOOKLINE_SPAN(vm, gc, async, (hookline_str, collector), (hookline_amount, freed_bytes, at_end));

/* Time for which the collector stops the program. */
HOOKLINE_SPAN(vm, gc_pause);

/* A class, module or file of code. */
HOOKLINE_HOOK(vm, class_load, (hookline_str, name));
HOOKLINE_HOOK(vm, class_unload, (hookline_str, name));

/* One call. It is HOOKLINE_SPAN(vm, method, hot, (hookline_symbol, name)), with a shorter way into
 * the fast lane. */
HOOKLINE_DECLARE_(HOOKLINE_READ_DECLARATION_(CALLS_, vm, method, hot, (hookline_symbol, name), ));

/* This thread now runs the coroutine `id`, where 0 is the thread's own stack. Calls nest within one
 * coroutine, whichever thread runs it. Say it on the thread itself, between the two coroutines'
 * calls, and not in a signal handler. */
#define HOOKLINE_SWITCH_STACK(id) HOOKLINE_FIRE(vm_switch_stack, id)
HOOKLINE_HOOK(vm, switch_stack, hot, (uintptr_t, id));

/* The runtime's life: it can run native code, then guest code, and then no more. */
HOOKLINE_HOOK(vm, start);
HOOKLINE_HOOK(vm, init);
HOOKLINE_HOOK(vm, death, reversed);

/* The life of a guest thread. */
HOOKLINE_SPAN(vm, thread, (hookline_str, name, no_label));

/* A class's bytes, before they are parsed. A listener may point the results at others. */
HOOKLINE_HOOK(vm, class_file_load, (hookline_str, name, no_label), (const void*, bytes, result),
              (size_t, size, result));

/* The class is linked, and its members can be examined. */
HOOKLINE_HOOK(vm, class_prepare, (hookline_str, name, no_label));

/* A `location` is an offset in the method's code, in the runtime's own unit. */
HOOKLINE_HOOK(vm, exception, (hookline_str, type), (hookline_symbol, method, no_label),
              (int64_t, location));
HOOKLINE_HOOK(vm, exception_catch, (hookline_str, type), (hookline_symbol, method, no_label),
              (int64_t, location));

HOOKLINE_HOOK(vm, single_step, hot, (hookline_symbol, method), (int64_t, location));
HOOKLINE_HOOK(vm, frame_pop, hot, (hookline_symbol, method), (bool, by_exception));
HOOKLINE_HOOK(vm, breakpoint, (hookline_symbol, method), (int64_t, location));
HOOKLINE_HOOK(vm, field_access, hot, (hookline_symbol, field), (const void*, object),
              (hookline_symbol, method, no_label));
HOOKLINE_HOOK(vm, field_modification, hot, (hookline_symbol, field), (const void*, object),
              (hookline_symbol, method, no_label), (uint64_t, new_bits));

/* A listener may bind the method to other code. */
HOOKLINE_HOOK(vm, native_method_bind, (hookline_symbol, method, no_label),
              (const void*, address, result));

HOOKLINE_HOOK(vm, compiled_method_load, (hookline_symbol, method, no_label), (const void*, address),
              (hookline_amount, bytes));
HOOKLINE_HOOK(vm, compiled_method_unload, (hookline_symbol, method, no_label),
              (const void*, address));

/* Code that belongs to no method, such as a stub or the interpreter. */
HOOKLINE_HOOK(vm, dynamic_code_generated, (hookline_str, name, no_label), (const void*, address),
              (hookline_amount, bytes));

/* The user asks agents to write out what they have. */
HOOKLINE_HOOK(vm, data_dump_request);

HOOKLINE_SPAN(vm, monitor_wait, hot, (const void*, object), (int64_t, timeout_ns),
              (bool, timed_out, at_end));
HOOKLINE_SPAN(vm, monitor_contended, hot, (const void*, object));

HOOKLINE_HOOK(vm, resource_exhausted, (hookline_str, resource),
              (hookline_str, description, no_label));

HOOKLINE_HOOK(vm, object_alloc, hot, (hookline_symbol, type), (const void*, object),
              (hookline_amount, bytes));
HOOKLINE_HOOK(vm, object_free, hot, (const void*, object), (hookline_amount, bytes));

#ifdef __cplusplus
}  // namespace vm
}  // namespace hookline

using hookline::vm::vm_breakpoint;
using hookline::vm::vm_class_file_load;
using hookline::vm::vm_class_load;
using hookline::vm::vm_class_prepare;
using hookline::vm::vm_class_unload;
using hookline::vm::vm_compiled_method_load;
using hookline::vm::vm_compiled_method_unload;
using hookline::vm::vm_data_dump_request;
using hookline::vm::vm_death;
using hookline::vm::vm_dynamic_code_generated;
using hookline::vm::vm_exception;
using hookline::vm::vm_exception_catch;
using hookline::vm::vm_field_access;
using hookline::vm::vm_field_modification;
using hookline::vm::vm_frame_pop;
using hookline::vm::vm_gc;
using hookline::vm::vm_gc_begin;
using hookline::vm::vm_gc_end;
using hookline::vm::vm_gc_pause;
using hookline::vm::vm_gc_pause_begin;
using hookline::vm::vm_gc_pause_end;
using hookline::vm::vm_init;
using hookline::vm::vm_method;
using hookline::vm::vm_method_begin;
using hookline::vm::vm_method_end;
using hookline::vm::vm_monitor_contended;
using hookline::vm::vm_monitor_contended_begin;
using hookline::vm::vm_monitor_contended_end;
using hookline::vm::vm_monitor_wait;
using hookline::vm::vm_monitor_wait_begin;
using hookline::vm::vm_monitor_wait_end;
using hookline::vm::vm_native_method_bind;
using hookline::vm::vm_object_alloc;
using hookline::vm::vm_object_free;
using hookline::vm::vm_resource_exhausted;
using hookline::vm::vm_single_step;
using hookline::vm::vm_start;
using hookline::vm::vm_switch_stack;
using hookline::vm::vm_thread;
using hookline::vm::vm_thread_begin;
using hookline::vm::vm_thread_end;
#endif

#endif
