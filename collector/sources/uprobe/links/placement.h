// Where a file's sites and semaphores lie in a process.
#pragma once

#include <optional>
#include <vector>

#include "sources/uprobe/links/catalog.h"

namespace hookline {

// A place in the process where a link must have changed the code.
struct Breakpoint {
  std::uint64_t address;
  char original;
  std::string path;
};

// The kernel raises a semaphore in the first writable mapping of its page. Until the loader has
// protected the other one, that is the wrong copy, and the probe could not be removed again.
bool semaphores_are_unambiguous(const Plan& plan, const MappedFileId& file,
                                const std::vector<Mapping>& mappings);

// Only for a file under an overlay. Once that has copied the file up, every path leads to the
// copy, and a link on it silently misses a process that maps the original.
std::optional<Breakpoint> breakpoint_to_check(const Fd& file, const LoadedPlan& loaded,
                                              const Mapping& code);

}  // namespace hookline
