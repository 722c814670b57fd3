// Call events in Python 3.11, from the profile function of each thread.
//
// The interpreter has one place for such a function in each thread, and tells nobody of new
// threads. Three things keep the bridge's function there:
//
// - A thread allocates its frame stack just before its first call. That goes through the arena
//   allocator, which the bridge wraps, whoever made the thread.
// - If the program has a profile function of its own, the bridge's stands in front of it and
//   passes each event on. The object beside it stays, so sys.getprofile() is unchanged.
// - The audit event `sys.setprofile` comes before the program replaces the function. The bridge
//   then sets a trace function for one instruction, from which it steps in again.
#include "audit_hook.h"
#include "calls.h"
#include "set_profile.h"

#if PY_VERSION_HEX < 0x030C0000

#include <internal/pycore_frame.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace hookline::python {
namespace {

// The distinct C functions of the program's profilers. All that are written in Python share one.
// Each has a stand-in of its own, so a thread needs no record of which one it had.
constexpr size_t max_profilers = 8;
std::array<Py_tracefunc, max_profilers> profilers;

bool has_lasting_audit_hook = false;
PyObjectArenaAllocator arenas;

void set_function(PyThreadState* thread, Py_tracefunc& place, Py_tracefunc function) {
  PyThreadState_EnterTracing(thread);
  place = function;
  PyThreadState_LeaveTracing(thread);  // which turns tracing on or off
}

// Each thread does this for itself, because a span must end on the thread that began it.
[[gnu::noinline]] void step_out(Py_tracefunc stand_in, Py_tracefunc profiler) {
  OpenCalls::of_this_thread().leave_all();
  PyThreadState* thread = PyThreadState_Get();
  if (thread->c_profilefunc == stand_in) set_function(thread, thread->c_profilefunc, profiler);
  follow_gate();
}

[[gnu::always_inline]] inline void count(PyFrameObject* frame, int what, PyObject* argument) {
  OpenCalls& calls = OpenCalls::of_this_thread();
  switch (what) {
    case PyTrace_CALL: return calls.enter(frame, frame->f_frame->f_code);
    case PyTrace_RETURN: return calls.leave(frame);
    case PyTrace_C_CALL:
      return calls.enter_builtin(frame, reinterpret_cast<PyCFunctionObject*>(argument));
    default: return calls.leave_builtin(frame);
  }
}

int on_event(PyObject* /*object*/, PyFrameObject* frame, int what, PyObject* argument) {
  calls_are_wanted() ? count(frame, what, argument) : step_out(on_event, nullptr);
  return 0;
}

int on_event_with_greenlets(PyObject* /*object*/, PyFrameObject* frame, int what,
                            PyObject* argument) {
  OpenCalls::of_this_thread().follow_switch(what == PyTrace_CALL);
  calls_are_wanted() ? count(frame, what, argument) : step_out(on_event_with_greenlets, nullptr);
  return 0;
}

// For a thread in which the program has no profile function.
Py_tracefunc own_function = on_event;

int share_event(Py_tracefunc stand_in, Py_tracefunc profiler, PyObject* object,
                PyFrameObject* frame, int what, PyObject* argument) {
  OpenCalls& calls = OpenCalls::of_this_thread();
  if (own_function == on_event_with_greenlets) calls.follow_switch(what == PyTrace_CALL);
  // The interpreter reports the return from a built-in only if a profiler was there at its call.
  const bool is_only_ours = (what == PyTrace_C_RETURN || what == PyTrace_C_EXCEPTION) &&
                            calls.has_unshared_builtin(frame);
  const int result = is_only_ours ? 0 : profiler(object, frame, what, argument);
  // A call that the profiler refuses does not take place.
  const bool is_refused = result != 0 && (what == PyTrace_CALL || what == PyTrace_C_CALL);
  if (!calls_are_wanted()) {
    step_out(stand_in, profiler);
  } else if (!is_refused) {
    count(frame, what, argument);
    if (what == PyTrace_C_CALL) calls.share_innermost();
  }
  return result;
}

template <size_t Index>
int stand_in_for(PyObject* object, PyFrameObject* frame, int what, PyObject* argument) {
  return share_event(stand_in_for<Index>, profilers[Index], object, frame, what, argument);
}

constexpr auto stand_ins = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array<Py_tracefunc, max_profilers>{stand_in_for<Index>...};
}
(std::make_index_sequence<max_profilers>{});

void step_in(PyThreadState* thread) {
  const Py_tracefunc present = thread->c_profilefunc;
  if (present == own_function) return;
  if (present == nullptr || present == on_event)
    return set_function(thread, thread->c_profilefunc, own_function);
  if (std::ranges::count(stand_ins, present) != 0) return;
  for (size_t index = 0; index < max_profilers; ++index) {
    if (profilers[index] != nullptr && profilers[index] != present) continue;
    profilers[index] = present;
    return set_function(thread, thread->c_profilefunc, stand_ins[index]);
  }
}

// Threads join the list at its head without the GIL, so the walk starts from one that is in it.
// One that is still joining has yet to allocate its stack.
void step_in_everywhere() {
  PyThreadState* const self = PyThreadState_Get();
  step_in(self);
  for (PyThreadState* thread = self->next; thread != nullptr; thread = thread->next)
    step_in(thread);
  for (PyThreadState* thread = self->prev; thread != nullptr && thread->_initialized != 0;
       thread = thread->prev)
    step_in(thread);
}

bool counts_calls_of(const PyThreadState* thread) {
  return counts_calls() && thread != nullptr && thread->interp == PyInterpreterState_Main();
}

void* allocate_arena(void* context, size_t size) {
  PyThreadState* thread = _PyThreadState_UncheckedGet();
  if (counts_calls_of(thread) && thread->datastack_chunk == nullptr) step_in(thread);
  return arenas.alloc(context, size);
}

// What the trace function for one instruction has displaced.
struct Detour {
  Py_tracefunc tracer;
  PyFrameObject* frame;  // owned; null unless the bridge turned its instruction events on
};
constinit thread_local Detour detour{};

int on_next_instruction(PyObject* object, PyFrameObject* frame, int what, PyObject* argument);

void end_detour(PyThreadState* thread) {
  if (thread->c_tracefunc == on_next_instruction)
    set_function(thread, thread->c_tracefunc, detour.tracer);
  if (PyFrameObject* frame = std::exchange(detour, {}).frame) {
    frame->f_trace_opcodes = 0;
    Py_DECREF(frame);
  }
}

int on_next_instruction(PyObject* object, PyFrameObject* frame, int what, PyObject* argument) {
  const Py_tracefunc tracer = detour.tracer;
  const bool is_for_the_bridge = what == PyTrace_OPCODE && frame == detour.frame;
  end_detour(PyThreadState_Get());
  // The return from the call that set the new profiler may have gone to it alone.
  OpenCalls::of_this_thread().leave_builtin(frame);
  if (counts_calls()) step_in_everywhere();
  return tracer == nullptr || is_for_the_bridge ? 0 : tracer(object, frame, what, argument);
}

void begin_detour(PyThreadState* thread) {
  PyFrameObject* frame = thread->tracing == 0 ? PyEval_GetFrame() : nullptr;
  if (thread->c_tracefunc == on_next_instruction) return;
  end_detour(thread);
  detour.tracer = thread->c_tracefunc;
  if (frame != nullptr && frame->f_trace_opcodes == 0) {
    frame->f_trace_opcodes = 1;
    Py_INCREF(frame);
    detour.frame = frame;
  }
  set_function(thread, thread->c_tracefunc, on_next_instruction);
}

int on_audit(const char* event, PyObject* /*arguments*/, void* /*data*/) {
  PyThreadState* thread = PyThreadState_Get();
  if (!counts_calls_of(thread)) return 0;
  if (std::strcmp(event, "sys.setprofile") == 0) begin_detour(thread);
  if (std::strcmp(event, "sys.settrace") == 0 && thread->c_tracefunc == on_next_instruction)
    end_detour(thread);
  return 0;
}

// The next instruction would be too late. A profiler in C does hear that one return, and cProfile
// ignores it.
void step_in_at_once(PyThreadState* thread, Py_tracefunc /*earlier*/) {
  if (counts_calls_of(thread)) step_in(thread);
}

}  // namespace

bool turn_call_events_on() {
  // It stays, because the program may have wrapped it in turn.
  if (arenas.alloc == nullptr) {
    PyObject_GetArenaAllocator(&arenas);
    PyObjectArenaAllocator wrapper{arenas.ctx, allocate_arena, arenas.free};
    PyObject_SetArenaAllocator(&wrapper);
  }
  wrap_set_profile<step_in_at_once>();
  if (may_have_greenlets()) own_function = on_event_with_greenlets;
  step_in_everywhere();
  // If the program's own audit hook refuses this one, calls are counted all the same.
  if (hookline_remove_audit_hook(on_audit) != 0 || !std::exchange(has_lasting_audit_hook, true))
    PySys_AddAuditHook(on_audit, nullptr);
  return true;
}

void turn_call_events_off() { hookline_remove_audit_hook(on_audit); }

void look_for_switches() {
  own_function = on_event_with_greenlets;
  step_in_everywhere();
}

}  // namespace hookline::python

#endif
