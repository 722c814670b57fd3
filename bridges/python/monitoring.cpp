// Call events in Python 3.12 and later, from sys.monitoring. It covers every thread, and leaves
// the program's own profilers alone. Its events name code and not frames, so code stands for them.
#include <array>

#include "calls.h"
#include "set_profile.h"

#if PY_VERSION_HEX >= 0x030C0000

namespace hookline::python {
namespace {

// The two that Python has not set aside for a kind of tool.
constexpr std::array<int, 2> free_tools{4, 3};
int tool = -1;

// An object that the interpreter can call with no more than an indirect jump.
struct Callback {
  PyObject base;
  vectorcallfunc function;
};

using Count = void(OpenCalls& calls, PyObject* const* arguments);

void enter(OpenCalls& calls, PyObject* const* arguments) {
  calls.enter(arguments[0], reinterpret_cast<PyCodeObject*>(arguments[0]));
}

template <Count Counter, bool WithGreenlets>
[[gnu::flatten, gnu::noinline]] PyObject* on_event(PyObject* /*self*/, PyObject* const* arguments,
                                                   size_t count, PyObject* /*keywords*/) {
  if constexpr (WithGreenlets) OpenCalls::of_this_thread().follow_switch(Counter == enter);
  if (!calls_are_wanted()) {
    OpenCalls::of_this_thread().leave_all();
    follow_gate();
  } else if (PyVectorcall_NARGS(count) >= 2 && PyCode_Check(arguments[0])) {
    Counter(OpenCalls::of_this_thread(), arguments);
  }
  Py_RETURN_NONE;
}

void leave(OpenCalls& calls, PyObject* const* arguments) { calls.leave(arguments[0]); }

PyObject* no_argument = nullptr;  // sys.monitoring.MISSING

// As for cProfile, a method that is called with no object of its type is not called.
bool is_method_call(PyObject* callable, PyObject* first) {
  return Py_IS_TYPE(callable, &PyMethodDescr_Type) && first != no_argument &&
         PyObject_TypeCheck(first, PyDescr_TYPE(callable));
}

void enter_builtin(OpenCalls& calls, PyObject* const* arguments) {
  PyObject* callable = arguments[2];
  if (PyCFunction_Check(callable)) {
    calls.enter_builtin(arguments[0], reinterpret_cast<PyCFunctionObject*>(callable));
  } else if (is_method_call(callable, arguments[3])) {
    PyCFunctionObject bound{};
    bound.m_ml = reinterpret_cast<PyMethodDescrObject*>(callable)->d_method;
    bound.m_self = arguments[3];
    calls.enter_builtin(arguments[0], &bound);
  }
}

void leave_builtin(OpenCalls& calls, PyObject* const* arguments) {
  if (PyCFunction_Check(arguments[2]) || is_method_call(arguments[2], arguments[3]))
    calls.leave_builtin(arguments[0]);
}

struct Subscription {
  const char* event;
  vectorcallfunc function;
  vectorcallfunc function_with_greenlets;
};

template <Count Counter>
constexpr Subscription subscription_to(const char* event) {
  return {event, on_event<Counter, false>, on_event<Counter, true>};
}

constexpr std::array subscriptions{
    subscription_to<enter>("PY_START"),       subscription_to<enter>("PY_RESUME"),
    subscription_to<enter>("PY_THROW"),       subscription_to<leave>("PY_RETURN"),
    subscription_to<leave>("PY_YIELD"),       subscription_to<leave>("PY_UNWIND"),
    subscription_to<enter_builtin>("CALL"),   subscription_to<leave_builtin>("C_RETURN"),
    subscription_to<leave_builtin>("C_RAISE")};

PyObject* new_callback(vectorcallfunc function) {
  static PyTypeObject type{};
  if (type.tp_name == nullptr) {
    Py_SET_REFCNT(&type, 1);
    type.tp_name = "hookline.Callback";
    type.tp_basicsize = sizeof(Callback);
    type.tp_vectorcall_offset = offsetof(Callback, function);
    type.tp_call = PyVectorcall_Call;
    type.tp_flags = Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  }
  Callback* callback = PyType_Ready(&type) == 0 ? PyObject_New(Callback, &type) : nullptr;
  if (callback != nullptr) callback->function = function;
  return reinterpret_cast<PyObject*>(callback);
}

// Returns the event's bit, or 0 with an exception set.
long subscribe(PyObject* monitoring, const Subscription& subscription) {
  PyObject* events = member_of(monitoring, "events");
  PyObject* bit = events != nullptr ? PyObject_GetAttrString(events, subscription.event) : nullptr;
  if (bit == nullptr) return 0;
  const long value = PyLong_AsLong(bit);
  PyObject* callback = new_callback(may_have_greenlets() ? subscription.function_with_greenlets
                                                         : subscription.function);
  return succeeded(PyObject_CallMethod(monitoring, "register_callback", "iNN", tool, bit, callback))
             ? value
             : 0;
}

Py_tracefunc python_profiler = nullptr;

int skip_first_return(PyObject* object, PyFrameObject* frame, int what, PyObject* argument) {
  PyThreadState_Get()->c_profilefunc = python_profiler;
  return what == PyTrace_C_RETURN ? 0 : python_profiler(object, frame, what, argument);
}

void after_set_profile(PyThreadState* thread, Py_tracefunc earlier) {
  if (counts_calls() && earlier == nullptr && thread->c_profilefunc != nullptr)
    python_profiler = std::exchange(thread->c_profilefunc, skip_first_return);
}

PyObject* sys_monitoring() {
  PyObject* monitoring = PySys_GetObject("monitoring");
  return monitoring != nullptr && PyModule_Check(monitoring) ? monitoring : nullptr;
}

}  // namespace

bool turn_call_events_on() {
  PyObject* monitoring = sys_monitoring();
  if (monitoring == nullptr) return false;
  no_argument = member_of(monitoring, "MISSING");
  tool = -1;
  for (const int candidate : free_tools) {
    PyErr_Clear();
    if (!succeeded(PyObject_CallMethod(monitoring, "use_tool_id", "is", candidate, "hookline")))
      continue;
    tool = candidate;
    break;
  }
  if (tool < 0) return false;

  wrap_set_profile<after_set_profile>();
  long events = 0;
  for (const Subscription& subscription : subscriptions) {
    if (PyErr_Occurred() == nullptr) events |= subscribe(monitoring, subscription);
  }
  if (PyErr_Occurred() == nullptr &&
      succeeded(PyObject_CallMethod(monitoring, "set_events", "il", tool, events)))
    return true;
  PyErr_Clear();
  turn_call_events_off();
  return false;
}

void turn_call_events_off() {
  PyObject* monitoring = sys_monitoring();
  if (monitoring != nullptr &&
      succeeded(PyObject_CallMethod(monitoring, "set_events", "ii", tool, 0)))
    succeeded(PyObject_CallMethod(monitoring, "free_tool_id", "i", tool));
}

void look_for_switches() {
  PyObject* monitoring = sys_monitoring();
  for (const Subscription& subscription : subscriptions) {
    if (monitoring != nullptr && subscribe(monitoring, subscription) == 0) PyErr_Clear();
  }
}

}  // namespace hookline::python

#endif
