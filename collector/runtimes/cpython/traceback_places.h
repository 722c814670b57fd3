// Where the code of PyTraceBack_Here runs: in that function, and where the compiler has inlined it.
#pragma once

#include "runtimes/cpython/functions.h"

namespace hookline::cpython {

// Up to 3.11. Throws NotFound, also if the interpreter's loop does not call the function.
Spot find_start_of_traceback(CodeFile& code, const Anchors& anchors);

struct ExceptionFields {
  std::uint64_t pending;    // in a thread's state
  std::uint64_t traceback;  // in an exception
};

struct TakenException {
  Spot spot;
  Value exception;
};

// From 3.12 the thread's state is in thread-local storage, which BPF cannot reach. So a probe
// stands where the code has just taken the exception from there. Throws NotFound.
std::vector<TakenException> find_taken_exceptions(CodeFile& code, const Anchors& anchors,
                                                  ExceptionFields fields);

}  // namespace hookline::cpython
