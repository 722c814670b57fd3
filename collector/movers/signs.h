// What a file's imports say about moving code, and where libc has the calls that do it.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "kernel/links.h"

namespace hookline {

struct MoverSigns {
  bool may_move_code = false;

  // If it is a C library, or a static executable that may move its code: libc's mapping calls, each
  // with its hl_mapping_call for a cookie.
  std::vector<Uprobe> mapping_calls{};
};

// A file with probes is asked whether it may move its own code, and any other whether it may move
// the program's. Throws Error.
MoverSigns read_mover_signs(const Fd& file, const std::string& name, bool has_probes);

}  // namespace hookline
