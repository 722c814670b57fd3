// The stacks of compiled code, by frame pointers.
//
// A function that keeps a frame pointer has a record on the stack, of its return address and its
// caller's record. The kernel follows that chain blindly. One function without a frame pointer
// makes the chain skip its caller, or lead into other data, and nothing in the chain shows that.
// So the collector checks each step afterwards against the file's own description of its frames,
// and cuts the stack at the first function that had no record.
//
// The first steps need no frame pointer, since the place of the probe is known beforehand.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "binary/code/kept_file.h"
#include "binary/code/recipe.h"
#include "binary/taken_stack.h"

namespace hookline {

// For a probe at that address. A hook's site is a function of its own, which is left out.
void write_native_stack(Recipe& recipe, CodeFile& code, Address probe, bool is_hook);

struct NativeFrame {
  std::string name;
  bool has_frame_record = false;
};

// Says what is at the return addresses in one file.
class NativeFile {
 public:
  NativeFile(const Fd& file, std::string_view path);

  // By an offset in the file. A function that has no symbol is named as in "libc.so.6+0x2724a".
  const NativeFrame& frame_at(std::uint64_t offset);

 private:
  NativeFrame describe(std::uint64_t offset);

  KeptFile file_;
  std::string name_;
  std::optional<std::vector<ElfSymbol>> functions_;  // by address
  std::map<std::uint64_t, NativeFrame> frames_;
};

// `frame_at` takes an address in the process, and gives null if no file had code there.
Frames name_native_stack(const TakenStack& stack,
                         const std::function<const NativeFrame*(std::uint64_t)>& frame_at);

}  // namespace hookline
