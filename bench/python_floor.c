/* The least that each of CPython's two hooks on calls can cost: `import python_floor`. */
#include <Python.h>

static int ignore(PyObject* object, PyFrameObject* frame, int what, PyObject* argument) {
  (void)object, (void)frame, (void)what, (void)argument;
  return 0;
}

static PyObject* profile(PyObject* module, PyObject* unused) {
  (void)module, (void)unused;
  PyEval_SetProfile(ignore, NULL);
  Py_RETURN_NONE;
}

static long evaluated;

static PyObject* pass_on(PyThreadState* thread, struct _PyInterpreterFrame* frame, int thrown) {
  ++evaluated;
  return _PyEval_EvalFrameDefault(thread, frame, thrown);
}

static PyObject* evaluate(PyObject* module, PyObject* unused) {
  (void)module, (void)unused;
  _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), pass_on);
  return PyLong_FromLong(evaluated);
}

static PyMethodDef functions[] = {
    {"profile", profile, METH_NOARGS, "Set an empty profile function."},
    {"evaluate", evaluate, METH_NOARGS, "Set PEP 523's hook, and return the frames it has seen."},
    {NULL, NULL, 0, NULL}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "python_floor",
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit_python_floor(void) { return PyModuleDef_Init(&definition); }
