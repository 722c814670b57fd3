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

// Of the code that a process has mapped since it was last looked at.
enum class NewCode : std::uint8_t { has_not_run, may_have_run };

class CodeMap {
 public:
  // Adds the code that these mappings have of that file.
  void add(const MappedFileId& id, const std::shared_ptr<NativeFile>& file,
           const std::vector<Mapping>& mappings);
  // Notes that all other code has gone.
  void keep_only(const std::vector<Mapping>& mappings, Clock::time_point now, NewCode new_code);

  // Null if no known file had code there at that time, or if either of two may have.
  [[nodiscard]] const NativeFrame* frame_at(std::uint64_t address, Clock::time_point time) const;
  // It is never 0, and changes whenever an earlier answer of frame_at may have.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

 private:
  struct Stretch {
    Extent addresses;
    std::uint64_t offset;
    MappedFileId id;
    std::shared_ptr<NativeFile> file;
    Clock::time_point until = Clock::time_point::max();
    // When it was last seen, if other code may have run in its place before `until`.
    Clock::time_point certain_until = Clock::time_point::max();

    [[nodiscard]] bool is_still_in(const Mapping& mapping) const;
  };

  std::vector<Stretch> stretches_;  // the earliest first
  Clock::time_point last_look_;
  std::uint64_t revision_ = 1;
};

}  // namespace hookline
