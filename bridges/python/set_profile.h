// Python tells a profiler of the return from a built-in whenever anybody heard its call. With the
// bridge on, a new profiler would so hear the return from the very sys.setprofile that set it,
// which the `profile` module takes for an error. Each source of call events prevents that here.
#pragma once

#include <utility>

#include "python.h"

namespace hookline::python {

// `After` runs at the end of each call, and is given the profile function that the thread had.
// sys.setprofile stays the same object.
template <void After(PyThreadState*, Py_tracefunc)>
void wrap_set_profile() {
  static vectorcallfunc original = nullptr;
  const vectorcallfunc wrapper = [](PyObject* function, PyObject* const* arguments, size_t count,
                                    PyObject* keywords) {
    PyThreadState* thread = PyThreadState_Get();
    const Py_tracefunc earlier = thread->c_profilefunc;
    PyObject* result = original(function, arguments, count, keywords);
    After(thread, earlier);
    return result;
  };
  PyObject* function = PySys_GetObject("setprofile");
  if (function == nullptr || !PyCFunction_Check(function) ||
      PyCFunction_GET_FLAGS(function) != METH_O)
    return;
  vectorcallfunc& entry = reinterpret_cast<PyCFunctionObject*>(function)->vectorcall;
  if (entry != wrapper) original = std::exchange(entry, wrapper);
}

}  // namespace hookline::python
