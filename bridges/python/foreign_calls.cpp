#include "foreign_calls.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../runtime/lane/for_bridges.h"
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

// How the functions of each library begin, and where they keep their address.
struct CtypesFunction {
  PyObject base;
  void** data;
  [[nodiscard]] void*& address() const { return *data; }
};

struct CffiFunction {
  PyObject base;
  PyObject* type;
  void* data;
  void*& address() { return data; }
};

// -1 if it is no number. cffi's variadic arguments and ctypes' own integers wrap one.
long number_in(PyObject* arguments, Py_ssize_t index) {
  if (index >= PyTuple_GET_SIZE(arguments)) return -1;
  PyObject* argument = PyTuple_GET_ITEM(arguments, index);
  const Reference inner{PyLong_Check(argument)     ? Py_NewRef(argument)
                        : PyNumber_Check(argument) ? PyNumber_Long(argument)
                                                   : PyObject_GetAttrString(argument, "value")};
  const long number = inner ? PyLong_AsLong(inner.get()) : -1;
  PyErr_Clear();
  return number;
}

// The address that this module imports is replaced when a lane opens. One that dlsym gave is not.
// Importing prctl's would make the lane take this module for one that has saved it.
bool is_prctl(void* address) {
  static void* const first = dlsym(RTLD_DEFAULT, "prctl");
  return address == hookline_lane_redirect(first);
}

// The system call that the function makes, as far as it matters here, or -1.
long system_call_of(void* address, PyObject* arguments) {
  static void* const capset = dlsym(RTLD_DEFAULT, "capset");
  if (address == reinterpret_cast<void*>(unshare)) return SYS_unshare;
  if (address == reinterpret_cast<void*>(setns)) return SYS_setns;
  if (address == capset) return SYS_capset;
  const bool is_syscall = address == reinterpret_cast<void*>(syscall);
  const long number = is_syscall ? number_in(arguments, 0) : is_prctl(address) ? SYS_prctl : -1;
  const bool sets_seccomp =
      number == SYS_prctl && number_in(arguments, is_syscall ? 1 : 0) == PR_SET_SECCOMP;
  return sets_seccomp ? SYS_seccomp : number;
}

PyObject* call_beside_watcher(ternaryfunc call, long number, PyObject* function,
                              PyObject* arguments, PyObject* keywords) {
  constexpr long landlock_restrict_self = 446;  // on every architecture, but not in older headers
  if (number == SYS_seccomp) forbid_watcher();
  const bool needs_to_be_alone = number == SYS_unshare || number == SYS_setns ||
                                 number == SYS_capset || number == landlock_restrict_self;
  return needs_to_be_alone ? call_alone(call, function, arguments, keywords)
                           : call(function, arguments, keywords);
}

// Takes over the call of one library's functions.
template <typename Function>
class ForeignCalls {
 public:
  static void guard(PyObject* object) {
    if (object == nullptr || !PyType_Check(object)) return;
    const auto* type = reinterpret_cast<PyTypeObject*>(object);
    PyObject* slot = PyDict_GetItemString(type->tp_dict, "__call__");
    if (type->tp_call == call || slot == nullptr || !Py_IS_TYPE(slot, &PyWrapperDescr_Type)) return;
    original = type->tp_call;
    // A later subclass copies its slot from here.
    reinterpret_cast<PyWrapperDescrObject*>(slot)->d_wrapped = reinterpret_cast<void*>(call);
    guard_with_subclasses(object);
  }

 private:
  // The address is put back afterwards, since an object's hash may depend on it.
  static PyObject* call(PyObject* function, PyObject* arguments, PyObject* keywords) {
    void*& address = reinterpret_cast<Function*>(function)->address();
    void* const saved = address;
    void* const current = hookline_lane_redirect(saved);
    if (current != saved) address = current;
    PyObject* result = call_beside_watcher(original, system_call_of(current, arguments), function,
                                           arguments, keywords);
    if (current != saved) address = saved;
    return result;
  }

  static void guard_with_subclasses(PyObject* object) {
    auto* type = reinterpret_cast<PyTypeObject*>(object);
    if (type->tp_call == original) type->tp_call = call;
    PyObject* subclasses = PyObject_CallMethod(reinterpret_cast<PyObject*>(&PyType_Type),
                                               "__subclasses__", "O", object);
    if (subclasses == nullptr) return PyErr_Clear();
    for (Py_ssize_t at = 0; at < PyList_GET_SIZE(subclasses); ++at)
      guard_with_subclasses(PyList_GET_ITEM(subclasses, at));
    Py_DECREF(subclasses);
  }

  static inline ternaryfunc original = nullptr;
};

}  // namespace

void guard_foreign_calls() {
  ForeignCalls<CtypesFunction>::guard(member_of(loaded_module("_ctypes"), "CFuncPtr"));
  ForeignCalls<CffiFunction>::guard(member_of(loaded_module("_cffi_backend"), "_CDataBase"));
  if (!watcher_is_allowed()) return;
  guard_builtin<SYS_unshare>(member_of(loaded_module("posix"), "unshare"));
  guard_builtin<SYS_setns>(member_of(loaded_module("posix"), "setns"));
}

}  // namespace hookline::python
