// The interpreter's own import probes surround its call of importlib's _find_and_load. The bridge
// takes over that function's entry from C, which adds no frame and no object for a program to see.
#include "imports.h"

#include <string_view>

#include "calls.h"
#include "foreign_calls.h"

namespace hookline::python {
namespace {

vectorcallfunc find_and_load = nullptr;

void on_loaded(PyObject* name) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(name, &size);
  if (text == nullptr) return PyErr_Clear();
  const std::string_view module{text, static_cast<size_t>(size)};
  HOOKLINE_FIRE(vm::class_load, module);
  if (module == "_ctypes" || module == "_cffi_backend") guard_foreign_calls();
  if (module == "greenlet._greenlet" && may_have_greenlets() && counts_calls()) look_for_switches();
}

PyObject* load_and_report(PyObject* function, PyObject* const* arguments, size_t count,
                          PyObject* keywords) {
  // importlib.import_module comes here even for a module that is loaded.
  const bool is_new = PyVectorcall_NARGS(count) > 0 && PyUnicode_Check(arguments[0]) &&
                      PyDict_GetItem(PyImport_GetModuleDict(), arguments[0]) == nullptr;
  PyObject* module = find_and_load(function, arguments, count, keywords);
  if (module != nullptr && is_new) on_loaded(arguments[0]);
  return module;
}

}  // namespace

bool report_imports() {
  PyObject* object = member_of(loaded_module("_frozen_importlib"), "_find_and_load");
  if (object == nullptr || !PyFunction_Check(object)) {
    PyErr_SetString(PyExc_ImportError,
                    "importlib's _find_and_load was replaced; import hookline before that");
    return false;
  }
  auto* function = reinterpret_cast<PyFunctionObject*>(object);
  find_and_load = function->vectorcall;
#if PY_VERSION_HEX < 0x030C0000
  function->vectorcall = load_and_report;
#else
  PyFunction_SetVectorcall(function, load_and_report);
#endif
  return true;
}

}  // namespace hookline::python
