// Reads the names of a process's service, which service_names.h describes.
//
// Most names are there from the exec, and a forked child has those of its parent. A name in a title
// comes later: a worker of PHP-FPM sets it just after its fork, and puma once Ruby has loaded it.
// No event tells of that, so the command line of such a process is read again, less and less often,
// until the title is there or the process is two minutes old. A worker of PHP-FPM is read until it
// has its variables too. After that the name never changes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "processes/lifecycle.h"
#include "processes/service_names.h"

namespace hookline {

class ServiceFinder {
 public:
  void add_namer(std::string_view runtime, ServiceNamer namer) { namers_.emplace(runtime, namer); }

  // `earlier` stands in for whatever can no longer be read.
  [[nodiscard]] ServiceNames read(int thread, const StartUp& start_up,
                                  const ServiceNames& earlier = {}) const;

  // Call it for each runtime that is found in a process.
  void expect_title(Process& process, const std::string& runtime);

  // Call read_titles when this time has come.
  [[nodiscard]] Clock::time_point next_deadline() const;
  void read_titles(Lifecycle& lifecycle);

  // Whether the process's name is likely to change in a moment. It is so for 3 s at most.
  [[nodiscard]] bool is_about_to_be_named(int pid) const;

 private:
  struct Wait {
    std::uint64_t process;  // its serial
    Clock::time_point program_since;
    std::string runtime;
    bool is_imminent;
    bool sets_variables;  // after its title
    Clock::time_point next{};
    std::optional<size_t> untitled{};  // the hash of its command line when that last had no title
    int titles_read = 0;
  };

  void schedule(int pid, Wait wait);
  // Returns whether to go on waiting.
  bool read_title(Process& process, Wait& wait) const;

  std::map<std::string, ServiceNamer> namers_;  // by runtime
  std::map<int, Wait> waits_;                   // by PID
  std::set<std::pair<Clock::time_point, int>> agenda_;
};

}  // namespace hookline
