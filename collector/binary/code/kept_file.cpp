#include "binary/code/kept_file.h"

#include <fcntl.h>

namespace hookline {

KeptFile::KeptFile(const Fd& file)
    : file_{fcntl(file.get(), F_DUPFD_CLOEXEC, 0)}, version_{version_of(file)} {}

CodeFile& KeptFile::code() {
  if (!file_) throw Error{"no descriptor was left for a file of code"};
  // Its time of change also moves when it is deleted, which does no harm.
  const FileVersion now = version_of(file_);
  if (now.size != version_.size || now.modified_ns != version_.modified_ns)
    throw Error{"a file of code has been written to"};
  if (!code_) code_.emplace(file_, elf_.emplace(file_, "a file of code"), this_machine);
  code_->image().renew_share();
  return *code_;
}

}  // namespace hookline
