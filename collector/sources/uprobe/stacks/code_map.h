// Which file had code at which address of one process, and until when.
//
// A native stack is a list of addresses, and may be named long after it was taken. By then the
// process may have unloaded a library, run another program, or ended.
#pragma once

#include <memory>
#include <vector>

#include "base/time.h"
#include "binary/code/native_stacks.h"
#include "processes/proc_text.h"

namespace hookline {

class CodeMap {
 public:
  // Adds the code that these mappings have of that file.
  void add(const MappedFileId& id, const std::shared_ptr<NativeFile>& file,
           const std::vector<Mapping>& mappings);
  // Notes that all other code has gone.
  void keep_only(const std::vector<Mapping>& mappings, Clock::time_point now);

  // Null if no known file had code there at that time.
  [[nodiscard]] const NativeFrame* frame_at(std::uint64_t address, Clock::time_point time) const;

 private:
  struct Stretch {
    Extent addresses;
    std::uint64_t offset;
    MappedFileId id;
    std::shared_ptr<NativeFile> file;
    Clock::time_point until = Clock::time_point::max();

    [[nodiscard]] bool is_still_in(const Mapping& mapping) const;
  };

  std::vector<Stretch> stretches_;  // the earliest first
};

}  // namespace hookline
