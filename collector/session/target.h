// One followed process, from its fork or the attach to its end: which of its files are linked, and
// which subjects count for it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "processes/pace.h"
#include "session/image.h"
#include "session/lane_contact.h"
#include "session/subject.h"
#include "sources/settings.h"
#include "sources/uprobe/links/linker.h"
#include "sources/uprobe/movers/guard.h"

namespace hookline {

// What all targets share.
struct Tracing {
  const SessionSettings& settings;
  const SessionHooks& hooks;
  Programs& programs;
  Catalog& catalog;
  Linker& linker;
  Closer& closer;
  Watchdog& watchdog;
  MoveGuard& guard;
  LaneRules lane_rules;
  std::set<std::pair<Clock::time_point, int>> agenda{};  // each target's next look
  std::set<std::uint64_t>
      linked_executables{};  // inodes of programs that needed a link of their own
  std::uint64_t last_serial = 0;
};

// When a look at a process takes place.
enum class Moment {
  named,  // at the start, so earlier events are nobody's loss; a failure is the user's error
  found,  // at the start too, but a failure is only a notice
  held,   // the process waits, and has not yet run its new code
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
  void prepare_exec(const Fd& executable, const StartUp& start_up);

  // Links what is newly mapped.
  void look(Moment moment);

  // It may have loaded something at that time.
  void on_change(Clock::time_point time);
  void on_exec(const hl_exec& exec);
  void on_thread_exit(int thread);
  void on_code_moved(const std::string& path);
  void on_bared();         // see sources/uprobe/movers/guard.h
  void on_interruption();  // the watchdog has taken one of its links out
  void note_uncounted_children();
  void keep_links_for_debugger() const;
  void on_lane_request(int thread);
  void on_lane_made();

  // The process waits, and has not yet mapped its code. Returns whether it may go on.
  bool on_load(const Fd& library);

  // By the audit library, so that its command line and environment do not show it.
  void on_switch_turned_on(const Switch& setting);

  // Returns false if that runtime has another subject already: this is then a new process.
  bool on_first_hit(unsigned runtime, SubjectId id);

  // The process has waited since its fork or exec, so nothing that was linked meanwhile was late.
  void on_fresh_start();

  // The process stopped waiting before the last look was over.
  void on_gave_up();

  // With the notices that hold now. One that belongs to no runtime with probes gets a subject of
  // its own.
  [[nodiscard]] std::vector<Subject> subjects() const;

  // The same for the last time, with the notices of its earlier programs too.
  std::vector<Subject> finish(Clock::time_point until);

  [[nodiscard]] bool awaits_bridge() const;
  void note_sleeping_bridge();

  // Null if it has no such runtime.
  [[nodiscard]] const Subject* find_subject(const std::string& runtime) const;

  [[nodiscard]] LaneContact& lane_contact() { return lane_contact_; }
  [[nodiscard]] ProcessLanes& lanes() { return *lane_contact_.lanes(); }
  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] int parent() const { return parent_; }  // 0 if its fork was not seen
  [[nodiscard]] const std::map<InodeId, std::shared_ptr<Link>>& links() const { return links_; }
  [[nodiscard]] bool holds(const Link& link) const;
  [[nodiscard]] Clock::time_point since() const { return since_; }
  [[nodiscard]] bool is_traced() const { return !links_.empty(); }
  [[nodiscard]] bool has_closed_link() const;
  [[nodiscard]] bool has_deferred_file() const { return image_.has_deferred_file; }

 private:
  void set_pace(const Pace& pace);
  void look_at_files(Moment moment);
  bool is_still_in_scope();
  void forget_closed_links();
  // Any library may move the program's code. So unless the process waits for us, every file is
  // judged for that before the first one gets a breakpoint.
  enum class Turn : std::uint8_t { judging, linking };
  bool awaits_libraries(const LoadedPlan& loaded, MappedFiles& opener,
                        const std::vector<Mapping>& mappings, Moment moment);
  bool look_at_file(MappedFiles& opener, const Mapping& mapping,
                    const std::vector<Mapping>& mappings, Moment moment, Turn turn);
  bool guard_and_link(const Fd& file, MappedFiles& opener, const Mapping& mapping,
                      const std::vector<Mapping>& mappings, Moment moment, Turn turn);
  void read_earlier_state(const Fd& file, const Mapping& mapping, const Plan& plan);
  void note_if_late(const Mapping& mapping, const InodeId& inode, bool counts_only_now,
                    Moment moment);
  bool link(const Fd& file, const InodeId& inode, const std::shared_ptr<const LoadedPlan>& loaded,
            std::set<size_t> events_left_out = {});
  bool link_guard(const Fd& file, const LoadedPlan& loaded);
  void guard_against(const Fd& library, MappedFiles& opener, const std::vector<Mapping>& mappings);
  void guard_loader(MappedFiles& opener, const std::vector<Mapping>& mappings);
  bool guard_against_moves(MappedFiles& opener, const std::vector<Mapping>& mappings,
                           Moment moment);
  [[nodiscard]] bool has_own_link() const;
  void stop_sharing_links();
  std::set<size_t> events_under_debugger(const LoadedPlan& loaded, const MappedFileId& file,
                                         const std::vector<Mapping>& mappings);
  void check_for_baring_by_others(const std::vector<Mapping>& mappings);
  void check_for_moved_code(const std::vector<Mapping>& mappings);
  void require_fair_share(const LoadedPlan& loaded) const;
  void check_breakpoints();
  void release_unmapped_files();
  void drop_own_links();
  void note_overtaken_links();
  void identify();
  void introduce(const Subject& subject, const LoadedPlan* next = nullptr) const;
  Subject& subject_for(const std::string& runtime);
  [[nodiscard]] Subject new_subject(const std::string& runtime) const;
  void note_plan(const LoadedPlan& loaded);
  void note_shortage();
  void examine_executable(const hl_exec& exec);
  [[nodiscard]] std::map<std::string, Notice> runtimes_without_probes() const;

  Tracing& tracing_;
  int pid_;
  int parent_ = 0;
  int thread_ = pid_;  // through which it is read, and to which its own links are tied
  std::uint64_t serial_ = ++tracing_.last_serial;
  std::uint64_t start_ticks_ = 0;
  Clock::time_point since_;
  Pace pace_;
  Image image_;
  std::string command_;
  std::optional<Container> container_;
  Notices earlier_notices_;
  std::map<InodeId, std::shared_ptr<Link>> links_;  // they outlive an exec, as the kernel's do
  std::map<InodeId, GuardLink> guards_;             // likewise
  std::optional<Watchdog::Sharer> sharer_;          // once it has had a per-file link
  std::map<std::string, Subject> subjects_;
  LaneContact lane_contact_{tracing_.programs, tracing_.closer, tracing_.lane_rules, pid_};
};

}  // namespace hookline
