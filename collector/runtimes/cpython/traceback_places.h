// Where the code of PyTraceBack_Here runs: in that function, and where the compiler has inlined it.
// Both searches throw NotFound if the interpreter's loop leads to none of these places.
#pragma once

#include "runtimes/cpython/functions.h"

namespace hookline::cpython {

// Up to 3.11: where the exception is still at `pending`, in the thread's state.
std::vector<Spot> find_pending_exceptions(CodeFile& code, const Layout& layout,
                                          const Anchors& anchors, const Value& pending);

struct ExceptionFields {
  std::uint64_t pending;    // in a thread's state
  std::uint64_t traceback;  // in an exception
};

struct TakenException {
  Spot spot;
  Value exception;
};

// From 3.12 the thread's state is in thread-local storage, which BPF cannot reach. So a probe
// stands where the code has just taken the exception from there.
std::vector<TakenException> find_taken_exceptions(CodeFile& code, const Anchors& anchors,
                                                  ExceptionFields fields);

}  // namespace hookline::cpython
