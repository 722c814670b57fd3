// What a file's imports say about moving code, and where libc has the calls that do it.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "kernel/links.h"

namespace hookline {

struct MoverSigns {
  // It imports a call that a program needs to run a copy of its own code.
  bool may_move_own_code = false;

  // It also looks up where code is, and asks for huge pages, as a library that moves the program's
  // code does.
  bool may_move_other_code = false;

  // If it is a C library: its mapping calls, each with its hl_mapping_call for a cookie.
  std::vector<Uprobe> mapping_calls{};
};

// Throws Error.
MoverSigns read_mover_signs(const Fd& file, const std::string& name);

}  // namespace hookline
