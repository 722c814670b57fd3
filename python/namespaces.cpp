#include "namespaces.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "python.h"
#include "watcher.h"

namespace hookline::python {
namespace {

template <typename Function, typename... Arguments>
PyObject* call_alone(Function function, Arguments... arguments) {
  pause_watcher();
  PyObject* result = function(arguments...);
  resume_watcher();
  return result;
}

// The function stays the same object, with the same name and documentation.
template <int Which>
void guard_builtin(PyObject* object) {
  using Function = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*);
  static Function original = nullptr;
  static PyMethodDef definition{};
  if (object == nullptr || !PyCFunction_Check(object)) return;
  PyMethodDef*& present = reinterpret_cast<PyCFunctionObject*>(object)->m_ml;
  if (present == &definition || present->ml_flags != (METH_FASTCALL | METH_KEYWORDS)) return;
  original = reinterpret_cast<Function>(reinterpret_cast<void (*)()>(present->ml_meth));
  const Function guarded = [](PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                              PyObject* keywords) {
    return call_alone(original, self, arguments, count, keywords);
  };
  definition = *present;
  definition.ml_meth = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(guarded));
  present = &definition;
}

// How every ctypes object begins. The data of a function is its address.
struct ForeignFunction {
  PyObject base;
  void** data;
};

ternaryfunc call_foreign = nullptr;

bool enters_namespace(const void* address, PyObject* arguments) {
  if (address == reinterpret_cast<void*>(unshare) || address == reinterpret_cast<void*>(setns))
    return true;
  if (address != reinterpret_cast<void*>(syscall) || PyTuple_GET_SIZE(arguments) == 0 ||
      !PyLong_Check(PyTuple_GET_ITEM(arguments, 0)))
    return false;
  int overflow = 0;
  const long number = PyLong_AsLongAndOverflow(PyTuple_GET_ITEM(arguments, 0), &overflow);
  return number == SYS_unshare || number == SYS_setns;
}

PyObject* call_foreign_guarded(PyObject* function, PyObject* arguments, PyObject* keywords) {
  return enters_namespace(*reinterpret_cast<ForeignFunction*>(function)->data, arguments)
             ? call_alone(call_foreign, function, arguments, keywords)
             : call_foreign(function, arguments, keywords);
}

void guard_with_subclasses(PyObject* object) {
  auto* type = reinterpret_cast<PyTypeObject*>(object);
  if (type->tp_call == call_foreign) type->tp_call = call_foreign_guarded;
  PyObject* subclasses =
      PyObject_CallMethod(reinterpret_cast<PyObject*>(&PyType_Type), "__subclasses__", "O", object);
  if (subclasses == nullptr) return PyErr_Clear();
  for (Py_ssize_t at = 0; at < PyList_GET_SIZE(subclasses); ++at)
    guard_with_subclasses(PyList_GET_ITEM(subclasses, at));
  Py_DECREF(subclasses);
}

void guard_foreign_functions(PyObject* object) {
  if (object == nullptr || !PyType_Check(object)) return;
  const auto* type = reinterpret_cast<PyTypeObject*>(object);
  PyObject* slot = PyDict_GetItemString(type->tp_dict, "__call__");
  if (type->tp_call == call_foreign_guarded || slot == nullptr ||
      !Py_IS_TYPE(slot, &PyWrapperDescr_Type))
    return;
  call_foreign = type->tp_call;
  // A later subclass copies its slot from here.
  reinterpret_cast<PyWrapperDescrObject*>(slot)->d_wrapped =
      reinterpret_cast<void*>(call_foreign_guarded);
  guard_with_subclasses(object);
}

}  // namespace

void guard_namespace_calls() {
  if (!watcher_is_allowed()) return;
  guard_builtin<SYS_unshare>(member_of(loaded_module("posix"), "unshare"));
  guard_builtin<SYS_setns>(member_of(loaded_module("posix"), "setns"));
  guard_foreign_functions(member_of(loaded_module("_ctypes"), "CFuncPtr"));
}

}  // namespace hookline::python
