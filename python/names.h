// The Symbols of functions: `module.qualified_name`. They live for ever, so their number is
// bounded.
#pragma once

#include <hookline/types.h>

#include "python.h"

namespace hookline::python {

// For each new interpreter. Returns false with an exception set.
bool start_naming();

// Of the code that the current frame runs.
Symbol name_of(PyCodeObject* code);

struct Builtin {
  Symbol name;
  bool never_returns = false;  // it ends the process, or replaces its program
};

Builtin describe(PyCFunctionObject* function);

}  // namespace hookline::python
