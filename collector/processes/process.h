// One followed process, from its fork or the attach to its end. It makes no system call and reads
// no clock. lifecycle.h has the whole picture.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/notices.h"
#include "processes/coverage.h"
#include "processes/entry.h"
#include "processes/events.h"

namespace hookline {

// What a process runs, from one exec to the next.
struct Program {
  enum class Start : std::uint8_t { found, forked, executed };
  Start start;
  Clock::time_point since;
  std::string name{};
  std::uint64_t inode = 0;  // of its executable, or 0
};

// The links of a process. One of its own counts for no other process, not even a child.
enum class Probes : std::uint8_t { none, shared, own };

// What the sources have made of a scan.
struct ScanOutcome {
  bool is_whole = false;  // every mapped file has been dealt with
  bool has_deferred_file = false;
  bool needs_polling = false;  // no event will say when to try again
  bool expects_change = false;
};

// The order of the processes' scans, and of their entries.
struct Agenda {
  std::set<std::pair<Clock::time_point, int>> scans;  // the next of each process
  std::uint64_t last_serial = 0;
};

class Process {
 public:
  // A notice that a source may take back. One that names a runtime says why that runtime is not
  // watched, and so counts only while the runtime has no entry.
  struct Standing {
    std::string text;
    std::string runtime{};
  };

  Process(const LifecycleRules& rules, Agenda& agenda, int pid, Clock::time_point since);
  Process(const Process& parent, const ProcessEvent& fork);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { agenda_.scans.erase({pace_.next(), pid_}); }

  void on_exec(const ProcessEvent& exec);
  // It may have loaded something at that time, so a scan is due.
  void on_change(Clock::time_point time);
  // `cost` is the processor time of the scan.
  void on_scanned(Moment moment, const ScanOutcome& outcome, Clock::time_point began,
                  Clock::time_point now, Nanoseconds cost);
  // Whether its program has had the time to map the libraries that it starts with.
  [[nodiscard]] bool is_fully_loaded(Moment moment, Clock::time_point now) const;
  // Takes the executable that a scan sees. If that has changed, the event of an exec is still on
  // its way, and the scan must wait for it. An event can be lost, so the wait is short.
  bool awaits_exec(std::uint64_t executable, Clock::time_point now);

  void tell(Code code, std::string text) { notices_.add({pid_, code, std::move(text)}); }
  // For a flaw of a mapped file. A child that only forks to run another program is spared these.
  void tell_of_file(const Notice& notice) { file_notices_.add({pid_, notice.code, notice.text}); }
  void set_standing(Code code, std::vector<Standing> notices);
  void tell_of_uncounted_children();
  void tell_of_end_before_attach();
  [[nodiscard]] bool has_notices() const {
    return !notices_.empty() || !file_notices_.empty() || !standing_.empty();
  }

  // Makes the entry, or brings it up to date with the identity and the current program.
  const Entry& open_entry(const std::string& runtime);
  // An entry that an exec has ended goes on. The identity may not be readable yet.
  void resume_entry(const std::string& runtime);
  void add_switch(const Switch& setting);
  void rename_service(ServiceNames names);
  [[nodiscard]] bool has_entries() const { return !entries_.empty(); }
  [[nodiscard]] bool has_open_entry() const;
  // With the notices that hold now. Those that belong to no entry get one with order 0.
  [[nodiscard]] std::vector<Entry> entries() const;
  // The same for the last time, with the notices of its earlier programs too.
  [[nodiscard]] std::vector<Entry> last_entries(Clock::time_point until) const;

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] int parent() const { return parent_; }            // 0 if its fork was not seen
  [[nodiscard]] std::uint64_t serial() const { return serial_; }  // unlike a PID, never reused
  [[nodiscard]] Clock::time_point since() const { return since_; }
  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] bool has_deferred_file() const { return has_deferred_file_; }
  [[nodiscard]] Coverage& coverage() { return coverage_; }
  [[nodiscard]] ProcessIdentity& identity() { return identity_; }
  // The thread through which it is read, and to which its own links are tied.
  [[nodiscard]] int thread() const { return thread_; }
  void set_thread(int thread) { thread_ = thread; }
  [[nodiscard]] Probes probes() const { return probes_; }
  void set_probes(Probes probes) { probes_ = probes; }
  void set_executable(std::uint64_t inode) { program_.inode = inode; }

 private:
  void set_pace(const Pace& pace);
  [[nodiscard]] Entry new_entry(const std::string& runtime) const;
  // Each with the runtime that it is about, if it is about one that has no entry.
  [[nodiscard]] std::vector<std::pair<Notice, std::string>> notices(bool of_files_too) const;

  const LifecycleRules& rules_;
  Agenda& agenda_;
  int pid_;
  int parent_ = 0;
  int thread_ = pid_;
  std::uint64_t serial_ = ++agenda_.last_serial;
  Clock::time_point since_;
  Pace pace_;
  Probes probes_ = Probes::none;
  ProcessIdentity identity_;
  std::map<std::string, Entry> entries_;  // by runtime
  Notices earlier_notices_;
  Notices notices_of_steps_;

  // These begin anew at an exec.
  Program program_{Program::Start::found, since_};
  Coverage coverage_{rules_, since_};
  std::uint64_t scanned_executable_ = 0;
  std::optional<Clock::time_point> awaits_exec_since_;
  bool has_deferred_file_ = false;
  Notices notices_;
  Notices file_notices_;
  std::map<Code, std::vector<Standing>> standing_;
};

Notice describe_end_before_attach(int pid);

}  // namespace hookline
