// The Symbols of functions: `module.qualified_name`. They live for ever, so their number is
// bounded.
#pragma once

#include <hookline/types.h>

#include "python.h"

namespace hookline::python {

// The Symbols stay. The second is for when the interpreter is gone, and nothing can be released.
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
