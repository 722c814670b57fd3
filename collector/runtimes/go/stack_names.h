// Names the addresses of a Go stack as runtime.CallersFrames does: with the functions that were
// inlined, and without the wrappers that the compiler has made.
#pragma once

#include <map>
#include <optional>

#include "binary/code/kept_file.h"
#include "binary/taken_stack.h"
#include "runtimes/go/function_table.h"

namespace hookline::go {

// A fault, such as a nil pointer, makes it look as if its function had called sigpanic. If that
// function has no frame, the frame pointers pass over its caller. So the word at the top of its
// stack follows the address in sigpanic, with this mark, if that word could be a return address.
inline constexpr std::uint64_t top_of_stack_mark = std::uint64_t{1} << 63U;

class StackNames {
 public:
  explicit StackNames(const Fd& file) : file_{file} {}

  Frames name(const TakenStack& stack);

 private:
  // It lasts until the next call. Throws Error.
  const CodePlace& place_at(Address address);
  // Returns whether the stack is whole. Throws Error.
  bool add_frames(const TakenStack& stack, Frames& frames);

  KeptFile file_;
  std::optional<Version> version_;
  std::optional<FunctionTable> table_;
  std::map<Address, CodePlace> places_;
  size_t bytes_of_places_ = 0;
};

}  // namespace hookline::go
