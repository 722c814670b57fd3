// Whether a file may move code, and where it has the calls that do so.
#pragma once

#include <vector>

#include "elf/elf_file.h"
#include "kernel/links.h"

namespace hookline {

struct MoverSigns {
  bool may_move_code = false;

  // The mapping calls in a C library, or in a mover that makes its own. Each has its
  // hl_mapping_call for a cookie.
  std::vector<Uprobe> mapping_calls{};

  bool is_static = false;  // a mover that has no other calls than those
};

// A file with probes is asked whether it may move its own code, and any other whether it may move
// the program's. Throws Error.
MoverSigns read_mover_signs(const Fd& file, const ElfFile& elf, bool has_probes);

}  // namespace hookline
