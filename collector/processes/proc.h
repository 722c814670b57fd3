// Looks at a live process through /proc. Each Error names the right that is missing.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "base/file.h"
#include "base/time.h"
#include "processes/proc_text.h"
#include "processes/start_up.h"

namespace hookline {

// Throws unless /proc shows the collector's own PID namespace.
void require_own_proc();

// Throws unless the number is that of a live process that the collector may read.
void require_process(int pid);

// /proc shows a process's memory and files only under a thread that is alive. This is the first
// thread if it can be, and nothing for a process that has ended or is the kernel's own. The
// functions below take such a thread for `pid`.
std::optional<int> live_thread(int pid);

// Empty once that thread has ended.
std::vector<Mapping> read_mappings(int pid, Sharing sharing = Sharing::unshared,
                                   Backing backing = Backing::file);

// The first executable mapping of each file. For a file that was loaded, and whose code has all
// been replaced since, it is the mapping of its data.
std::vector<Mapping> code_files(const std::vector<Mapping>& mappings);

// Opens the very files that a process has mapped, whatever their paths mean to the collector.
class MappedFiles {
 public:
  explicit MappedFiles(int pid) : pid_{pid} {}

  // Nothing if the process has let go of it meanwhile, and not open if it is a device.
  std::optional<Fd> open(const Mapping& mapping);

 private:
  Fd find_among_descriptors(const Mapping& mapping);

  int pid_;
  std::optional<std::map<std::string, std::string>>
      descriptors_;  // their links, by where they lead
};

// As with O_PATH. No link leads out of the process's root.
Fd open_inside(int thread, const std::string& path);

// Whatever cannot be read stays empty.
StartUp read_start_up(int pid);
// The text of /proc/PID/cgroup, which is the same for processes that share all their cgroups.
std::string read_membership(int thread);
std::optional<Container> read_container(int pid);
std::uint64_t read_start_ticks(int pid);
int read_parent(int pid);
// Whether it waits of its own accord. One that is stopped or waits for a core or a disk does not.
bool is_asleep(int pid);
std::vector<int> read_children(int pid);  // of all its threads

std::optional<char> read_byte(int pid, std::uint64_t address);

// Whether it has used a core for more than a tenth of the `period` that has passed since its CPU
// time was `cpu_time_before`. False if that time is not known, or the process has ended.
bool has_been_busy(int pid, std::optional<Nanoseconds> cpu_time_before, Nanoseconds period);

// Of the file that it runs, or 0.
std::uint64_t read_executable_inode(int pid);

}  // namespace hookline
