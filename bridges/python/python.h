// Python's header, and the little that every part of the bridge needs on top of it.
//
// Unless a comment says otherwise, the bridge's functions are called with the GIL held, and that
// is the lock for all of its state. A daemon thread that asks for the GIL after finalisation has
// begun is unwound, so no frame that calls into Python code is noexcept or owns a Reference.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <memory>

namespace hookline::python {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Reference = std::unique_ptr<PyObject, Release>;

// Keeps the program's pending exception from the bridge's calls, and theirs from the program.
class KeptException {
 public:
  KeptException() { PyErr_Fetch(&type_, &value_, &traceback_); }
  KeptException(const KeptException&) = delete;
  KeptException& operator=(const KeptException&) = delete;

  // No destructor does this, because it must not happen during such unwinding.
  void restore() { PyErr_Restore(type_, value_, traceback_); }

 private:
  PyObject* type_ = nullptr;
  PyObject* value_ = nullptr;
  PyObject* traceback_ = nullptr;
};

// Releases the result of a call, and returns whether the call succeeded.
inline bool succeeded(PyObject* result) {
  Py_XDECREF(result);
  return result != nullptr;
}

// Null if it is not loaded. The reference is borrowed.
inline PyObject* loaded_module(const char* name) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module != nullptr && PyModule_Check(module) ? module : nullptr;
}

// Null if either is missing. The reference is borrowed.
inline PyObject* member_of(PyObject* module, const char* name) {
  return module != nullptr ? PyDict_GetItemString(PyModule_GetDict(module), name) : nullptr;
}

}  // namespace hookline::python
