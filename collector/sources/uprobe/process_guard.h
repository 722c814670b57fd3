// Keeps the probes of one process from harming it when others touch the probed code: a library that
// moves that code (movers/guard.h), or a debugger.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "sources/uprobe/links/process_links.h"

namespace hookline {

// Unless a function says otherwise, it throws Error.
class ProcessGuard {
 public:
  ProcessGuard(ProbeKit& kit, ProcessLinks& links)
      : kit_{kit}, links_{links}, process_{links.process()} {}

  void inherit(const ProcessGuard& parent) { program_.barings = parent.program_.barings; }
  void on_exec() { program_ = {}; }
  // The guard's own probes, which are tied to the first thread.
  void drop_links() { guards_.clear(); }

  // Call it for every mapped file, before any of them is linked.
  void judge(const LoadedPlan& loaded, const Mapping& mapping);
  // Any library may be a mover, so a starting program is not probed until it has all of them.
  bool awaits_libraries(const LoadedPlan& loaded, Scan& scan);
  // Guards the process if it has a mover. Returns whether its code may be probed now.
  bool guard_against_moves(Scan& scan);
  // The same for an executable that has not started. Its libraries are not known yet.
  bool guard_before_exec(const Fd& executable, const LoadedPlan& loaded);
  // From now on the process waits before it loads a mover.
  void guard_loader(Scan& scan);
  // The process waits, and has not yet mapped that library. Returns whether it may go on, and does
  // not throw.
  bool on_load(const Fd& library);

  void on_code_moved(const std::string& path);
  // Every breakpoint has been taken out of the process, because a mover had no guard.
  void on_bared();
  // Finds code that has been replaced by a copy, unseen by the guard.
  void check_for_copy(const MappedFileId& file, const SiteCode& code, const Scan& scan);
  // Call it at the end of each scan.
  void check_after_scan(const Scan& scan);

  // Those of the plan that cannot be counted, because a debugger has a breakpoint on a probe.
  std::set<size_t> events_under_debugger(const LoadedPlan& loaded, const Mapping& file,
                                         const Scan& scan);
  void keep_links_for_debugger() const;

  [[nodiscard]] bool is_bare() const { return program_.bare_until > Clock::now(); }
  [[nodiscard]] bool has_mover() const { return program_.has_mover; }
  [[nodiscard]] bool has_moved_code() const { return program_.has_moved_code; }
  // Whether the file had a link before the process was last bared. It says so only once.
  bool take_interruption(const InodeId& inode) { return program_.interrupted.erase(inode) != 0; }

 private:
  struct OfProgram {
    std::optional<Mapping> unguarded_loader;
    Clock::time_point bare_until;  // a mover may run with no guard until then
    std::optional<char> barings;   // as last read
    std::set<InodeId> interrupted;
    bool has_all_libraries = false;   // those that it starts with
    bool has_mover = false;           // a file that may move its code
    bool has_moving_library = false;  // such a file that has no probes of its own
    bool has_moved_code = false;
  };

  [[nodiscard]] bool is_younger_than(Nanoseconds age) const;
  bool link_guard(const Fd& file, const LoadedPlan& loaded, std::uint64_t inode_number);
  bool guard_mapped_files(MappedFiles& opener, const std::vector<Mapping>& files);
  void guard_against(const Fd& library, MappedFiles& opener, const std::vector<Mapping>& files);

  ProbeKit& kit_;
  ProcessLinks& links_;
  Process& process_;
  OfProgram program_{};
  std::map<InodeId, GuardLink> guards_;  // they outlive an exec
};

}  // namespace hookline
