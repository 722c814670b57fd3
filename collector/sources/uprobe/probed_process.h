// Decides at each scan which of a process's files get their probes, and when.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "sources/uprobe/links/placement.h"
#include "sources/uprobe/process_guard.h"

namespace hookline {

// Called each time a file is known to be linked in a process.
using LinkHook = std::function<void(Process&, const Fd& file, const InodeId&, const LoadedPlan&)>;

class ProbedProcess {
 public:
  ProbedProcess(ProbeKit& kit, ProcessLinks& links, const LinkHook& on_link)
      : kit_{kit}, links_{links}, process_{links.process()}, on_link_{on_link} {}

  void inherit(const ProbedProcess& parent, bool shares_memory);
  // Links a file that the process is about to execute. Throws Error.
  void prepare_exec(const Fd& executable, const std::string& path);
  void on_exec(const ProcessEvent& exec);
  // The thread that its own links were tied to has ended.
  void on_thread_exit();
  void on_scan(Scan& scan);

  [[nodiscard]] ProcessGuard& guard() { return guard_; }

 private:
  struct HandledFile {
    std::optional<InodeId> linked{};
    std::optional<Breakpoint> breakpoint{};
    std::shared_ptr<const SiteCode> code{};
  };
  struct OfProgram {
    std::map<MappedFileId, HandledFile> handled;
    std::set<MappedFileId> glimpsed;                      // seen by one scan, and left to the next
    std::map<std::string, std::string> runtime_files;     // that should have probes, by runtime
    std::map<std::string, std::string> why_no_functions;  // likewise, with the path
    MissingProbes missing_probes;
    bool has_unreadable_runtime = false;
    bool borrows_memory = false;  // after a vfork, so its files are its parent's affair
  };
  // Any library may move the program's code. So unless the process waits for us, every file is
  // judged for that before the first one gets a breakpoint.
  enum class Turn : std::uint8_t { judging, linking };

  void examine_executable(const ProcessEvent& exec);
  void note_plan(const LoadedPlan& loaded);
  void note_runtime_files(const Scan& scan);
  void take_new_files(Scan& scan);
  bool take_file(const Mapping& mapping, Scan& scan, Turn turn);
  bool may_link_now(const LoadedPlan& loaded, const InodeId& inode, const Mapping& mapping,
                    Scan& scan);
  void link(const Fd& file, const InodeId& inode, const std::shared_ptr<const LoadedPlan>& loaded,
            const Mapping& mapping, const Scan& scan);
  void read_earlier_state(const Fd& file, const Mapping& mapping, const Plan& plan);
  void watch_counters(const Fd& file, const InodeId& inode, const Mapping& mapping,
                      const Plan& plan);
  void check_breakpoints();

  ProbeKit& kit_;
  ProcessLinks& links_;
  Process& process_;
  const LinkHook& on_link_;
  ProcessGuard guard_{kit_, links_};
  OfProgram program_{};
};

}  // namespace hookline
