// Whether a file may move code, and where it has the calls that do so.
#pragma once

#include <vector>

#include "binary/elf_file.h"
#include "kernel/links.h"

namespace hookline {

struct MoverSigns {
  bool may_move_code = false;

  // The mapping functions that it defines, a mover's own system calls of that kind, or the one by
  // which glibc's loader maps a library. Their cookies are those of mover_abi.h.
  std::vector<Uprobe> mapping_calls{};

  bool is_static = false;  // a mover that has no other calls than those
  bool is_loader = false;
};

struct Contents {
  bool has_probes;
  bool has_lane;  // the runtime library, whose imports are those of a mover that uses a memfd
};

// A file with probes is asked whether it may move its own code, and any other whether it may move
// the program's. Throws Error.
MoverSigns read_mover_signs(const Fd& file, const ElfFile& elf, Contents contents);

// The quick part of that question, for a library. Only a no is final. Throws Error.
bool may_move_programs_code(const Fd& file, const ElfFile& elf);

// For a file whose adapter says that it moves its code. Throws Error.
MoverSigns read_known_mover(const Fd& file, const ElfFile& elf);

}  // namespace hookline
