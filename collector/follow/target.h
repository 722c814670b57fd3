// One followed process, from its fork or the attach to its end: which of its files are linked, and
// what must be said about the moments when they were not.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "discover/process.h"
#include "follow/catalog.h"
#include "follow/notices.h"

namespace hookline {

// One runtime in one process: one entry of the report.
struct Subject {
  SubjectId id = 0;
  int pid = 0;
  std::string runtime;
  std::string command{};
  std::optional<std::string> container_id;
  Clock::time_point since;
  std::optional<Clock::time_point> until{};
  std::set<EventId> events{};
  std::set<std::string> switches_on{};
  bool inherited = false;  // from its parent, by a fork
  bool fleeting = false;   // and then the child ran another program
};

// What all targets share.
struct Tracing {
  Programs& programs;
  Closer& closer;
  Catalog& catalog;
  Notices& notices;
  const std::vector<Adapter>& adapters;
  bool holds;
};

// When a look at a process takes place.
enum class Moment {
  first_look,  // at the start of `attach`: earlier events are nobody's loss
  held,        // the process waits, and has not yet run its new code
  running
};

class Target {
 public:
  Target(Tracing& tracing, int pid, Clock::time_point since);
  Target(const Target& parent, int pid, Clock::time_point since, bool shares_memory);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target();

  // Links a file that the process is about to execute.
  void prepare_exec(const Fd& executable, StartUp start_up);

  // Links what is newly mapped. Throws Error only at the first look.
  void look(Moment moment);

  void on_exec(const hl_exec& exec);
  void on_leader_exit() { image_.leader_exited = true; }

  // The process has waited since its fork or exec, so nothing that was linked meanwhile was late.
  void on_fresh_start();

  // The process stopped waiting before the last look was over.
  void on_gave_up();

  // Says what is left to say, and hands over the subjects.
  std::vector<Subject> finish(Clock::time_point until);

  [[nodiscard]] bool is_traced() const { return !links_.empty(); }
  [[nodiscard]] bool has_deferred_file() const { return image_.has_deferred_file; }
  [[nodiscard]] Clock::time_point next_look() const { return image_.next_look; }

 private:
  // What lasts from one exec to the next.
  struct Image {
    Clock::time_point since;
    Clock::time_point next_look;
    Nanoseconds look_interval{};
    std::string name{};
    std::optional<StartUp> start_up{};
    std::set<MappedFileId> handled{};
    std::set<MappedFileId> glimpsed{};
    std::set<std::string> linked_late{};
    std::set<std::string> linked_at_last_look{};
    std::map<std::string, std::string> files_of_runtimes{};  // that should have probes
    bool waits_for_us = false;                               // the audit library is in it
    bool accounted_for = true;                               // nothing can have been loaded unseen
    bool forked = false;
    bool forked_unheld = false;
    bool has_deferred_file = false;
    bool leader_exited = false;
  };

  void look_at_files(Moment moment);
  void look_at_file(const Mapping& mapping, const std::vector<Mapping>& mappings, Moment moment);
  bool link(const Fd& file, const std::string& path, const LoadedPlan& loaded);
  Subject& subject_for(const std::string& runtime);
  void examine_executable(const hl_exec& exec);
  void close_image(Clock::time_point until);

  Tracing& tracing_;
  int pid_;
  Image image_;
  std::map<FileVersion, std::vector<Fd>> links_;  // they outlive an exec, as the kernel's do
  std::map<std::string, Subject> subjects_;
};

}  // namespace hookline
