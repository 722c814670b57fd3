#include "garbage.h"

#include <array>
#include <string_view>
#include <utility>

#include "calls.h"

namespace hookline::python {
namespace {

constexpr std::array<std::string_view, 3> generations{"generation 0", "generation 1",
                                                      "generation 2"};

// Only one collection runs at a time.
hookline_token collection;
hookline_token collection_pause;

std::string_view generation_in(PyObject* details) {
  PyObject* number = PyDict_GetItemString(details, "generation");
  const size_t generation = number != nullptr ? PyLong_AsSize_t(number) : generations.size();
  PyErr_Clear();
  return generation < generations.size() ? generations[generation] : "";
}

void call_each(PyObject* callbacks, PyObject* const* arguments) {
  for (Py_ssize_t at = 0; at < PyList_GET_SIZE(callbacks); ++at) {
    PyObject* callback = Py_NewRef(PyList_GET_ITEM(callbacks, at));
    if (!succeeded(PyObject_Vectorcall(callback, arguments, 2, nullptr)))
      PyErr_WriteUnraisable(callback);
    Py_DECREF(callback);
  }
}

// The spans leave out the program's own callbacks, as the interpreter's probes do.
PyObject* on_collection(PyObject* callbacks, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 2 || !PyUnicode_Check(arguments[0]) || !PyDict_Check(arguments[1])) Py_RETURN_NONE;
  HOOKLINE_END(vm::gc_pause, std::exchange(collection_pause, {}));
  HOOKLINE_END(vm::gc, std::exchange(collection, {}));
  call_each(callbacks, arguments);
  follow_gate();  // in case there is no watcher
  if ((HOOKLINE_ENABLED(vm::gc) || HOOKLINE_ENABLED(vm::gc_pause)) &&
      PyUnicode_CompareWithASCIIString(arguments[0], "start") == 0) {
    collection = HOOKLINE_BEGIN(vm::gc, generation_in(arguments[1]));
    collection_pause = HOOKLINE_BEGIN(vm::gc_pause);
  }
  Py_RETURN_NONE;
}

// The interpreter keeps its own reference to the list that it calls. If the only other is
// gc.callbacks, the program gets a new list there, so it can neither see nor remove the bridge.
bool add_callback(PyObject* gc) {
  static PyMethodDef definition{
      "hookline", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(on_collection)),
      METH_FASTCALL, nullptr};
  PyObject* called = member_of(gc, "callbacks");
  if (called == nullptr || !PyList_Check(called)) {
    PyErr_SetString(PyExc_ImportError, "gc.callbacks was replaced; import hookline before that");
    return false;
  }
  const bool can_hide = Py_REFCNT(called) == 2;
  const Reference programs{PyList_GetSlice(called, 0, can_hide ? PY_SSIZE_T_MAX : 0)};
  const Reference callback{programs ? PyCFunction_New(&definition, programs.get()) : nullptr};
  if (!callback || PyList_Append(called, callback.get()) != 0) return false;
  return !can_hide || (PyList_SetSlice(called, 0, PyList_GET_SIZE(called) - 1, nullptr) == 0 &&
                       PyModule_AddObjectRef(gc, "callbacks", programs.get()) == 0);
}

}  // namespace

bool report_collections() {
  PyObject* gc = PyImport_ImportModule("gc");
  const bool added = gc != nullptr && add_callback(gc);
  Py_XDECREF(gc);
  return added;
}

}  // namespace hookline::python
