// The Symbols of functions: `module.qualified_name`. One is valid until the next is asked for.
// Each is held by an entry of a bounded cache, and is retired when that entry goes.
#pragma once

#include <hookline/types.h>

#include "python.h"

namespace hookline::python {

// The second is for when the interpreter is gone, and nothing can be released.
void forget_code();
void abandon_code();

// Of the code that the current frame runs.
Symbol name_of(PyCodeObject* code);

struct Builtin {
  Symbol name;
  bool never_returns = false;  // it ends the process, or replaces its program
};

Builtin describe(PyCFunctionObject* function);

}  // namespace hookline::python
