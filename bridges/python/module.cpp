// `import hookline`: the bridge from CPython to hookline's standard hooks.
// See docs/runtimes/cpython.md.
#include <array>

#include "calls.h"
#include "foreign_calls.h"
#include "garbage.h"
#include "imports.h"
#include "watcher.h"

// These say that this file's hooks are CPython's: the first to the lane, the second to the adapter.
extern "C" __attribute__((visibility("hidden"))) const char hookline_runtime_name[] = "cpython";

namespace hookline::python {

HOOKLINE_HOOK(cpython, bridge, hot);

namespace {

// A second copy of the module, from another file, would count everything again.
bool claim_interpreter() {
  PyObject* state = PyInterpreterState_GetDict(PyInterpreterState_Main());
  return state != nullptr && PyDict_GetItemString(state, "hookline") == nullptr &&
         PyDict_SetItemString(state, "hookline", Py_True) == 0;
}

int start(PyObject* module) {
  if (PyInterpreterState_Get() != PyInterpreterState_Main()) {
    // Nothing is counted here. The collector gives a notice when it sees this call.
    static constexpr Symbol marker{"(subinterpreter)"};
    HOOKLINE_SCOPE(vm::method, marker);
    return 0;
  }
  if (!claim_interpreter()) return PyErr_Occurred() != nullptr ? -1 : 0;
  Py_AtExit(forget_call_events);  // an embedding program may start another interpreter
  // `hookline run` sets this where it will never ask for methods.
  const bool needs_watcher = member_of(module, "_needs_watcher") != Py_False;
  if (!report_collections() || (needs_watcher && !allow_watcher()) || !report_imports()) return -1;
  guard_foreign_calls();
  HOOKLINE_FIRE(bridge);
  follow_gate();
  start_watcher();
  return 0;
}

PyObject* is_counting_calls(PyObject* /*module*/, PyObject* /*arguments*/) {
  return PyBool_FromLong(counts_calls() ? 1 : 0);
}

PyObject* stop_watching(PyObject* /*module*/, PyObject* /*arguments*/) {
  if (PyInterpreterState_Get() == PyInterpreterState_Main()) forbid_watcher();
  Py_RETURN_NONE;
}

std::array<PyMethodDef, 3> functions{
    {{"counts_calls", is_counting_calls, METH_NOARGS,
      "counts_calls()\n--\n\nWhether a tracer has asked for methods, and calls are being counted."},
     {"stop_watching", stop_watching, METH_NOARGS,
      "stop_watching()\n--\n\nEnd the thread that notices a tracer of methods, for good."},
     {}}};

std::array<PyModuleDef_Slot, 3> slots{{
    {Py_mod_exec, reinterpret_cast<void*>(start)},
#if PY_VERSION_HEX >= 0x030C0000
    {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
}};

PyModuleDef module_definition{
    PyModuleDef_HEAD_INIT,
    "hookline",
    "Fires this interpreter's collections, imports and calls as hookline hooks.",
    0,
    functions.data(),
    slots.data(),
    nullptr,
    nullptr,
    nullptr};

}  // namespace
}  // namespace hookline::python

PyMODINIT_FUNC PyInit_hookline() { return PyModuleDef_Init(&hookline::python::module_definition); }
