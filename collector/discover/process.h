// Looks at a live process through /proc. Each Error names the right that is missing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "discover/proc_text.h"
#include "plan/adapter.h"

namespace hookline {

// What a process was started with. The words and the environment never leave the collector.
struct StartUp {
  std::string executable;
  std::vector<std::string> words;
  std::vector<std::string> environment;

  [[nodiscard]] bool has(const Switch& setting) const;
};

// Throws unless /proc shows the collector's own PID namespace.
void require_own_proc();

// Throws unless the number is that of a live process that the collector may read.
void require_process(int pid);

// Empty once the process, or its first thread, has ended.
std::vector<Mapping> read_mappings(int pid);

// The first executable mapping of each file.
std::vector<Mapping> code_files(const std::vector<Mapping>& mappings);

// The very file that is mapped, whatever its path means to the collector. Not open if the process
// has let go of it meanwhile.
Fd open_mapped_file(int pid, const Mapping& mapping);

// Whatever cannot be read stays empty.
StartUp read_start_up(int pid);
std::optional<std::string> read_container_id(int pid);

}  // namespace hookline
