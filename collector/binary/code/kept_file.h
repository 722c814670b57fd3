// A file of code that stays open, so that addresses in it can be named after its processes have
// gone, or after it has been deleted.
#pragma once

#include <optional>

#include "binary/code/code_file.h"

namespace hookline {

class KeptFile {
 public:
  explicit KeptFile(const Fd& file);

  // The file is first read here, and each call has a new share of work (Image::charge). Throws
  // Error if it cannot be read, or has been written to since it was kept.
  CodeFile& code();

 private:
  Fd file_;
  FileVersion version_;
  std::optional<ElfFile> elf_;
  std::optional<CodeFile> code_;
};

}  // namespace hookline
