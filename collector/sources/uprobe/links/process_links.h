// The links that count for one process, and the subjects under which they count. Both outlive an
// exec, as the kernel's links do.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "sources/uprobe/links/probe_kit.h"
#include "sources/uprobe/links/subject.h"

namespace hookline {

class ProcessLinks {
 public:
  using ByFile = std::map<InodeId, std::shared_ptr<Link>>;

  ProcessLinks(ProbeKit& kit, Process& process) : kit_{kit}, process_{process} {}

  // A per-file link counts for the children of its processes too.
  void inherit(const ProcessLinks& parent);
  void on_exec();
  void on_first_hit(const std::string& runtime, SubjectId id);

  // Opens an entry for each runtime of the file, and links the file unless it is linked. Returns
  // null if it needs no link or can have none. Throws Error.
  const Link* link(const Fd& file, const InodeId& inode,
                   const std::shared_ptr<const LoadedPlan>& loaded,
                   std::set<size_t> events_left_out = {});
  // What its counters show of a time without links is no fault of the probes.
  void note_gap();
  void close_own();
  // Each file is linked for each process from now on.
  void stop_sharing();
  void forget_closed();
  void release_all_but(const std::set<InodeId>& mapped);

  [[nodiscard]] Process& process() const { return process_; }
  [[nodiscard]] const ByFile& by_file() const { return links_; }
  [[nodiscard]] bool holds(const Link& link) const;
  [[nodiscard]] bool has_closed_link() const;
  [[nodiscard]] std::map<std::string, Subject>& subjects() { return subjects_; }  // by runtime
  // Null if it has no such runtime.
  [[nodiscard]] const Subject* find_subject(const std::string& runtime) const;

 private:
  Subject& subject_for(const std::string& runtime);
  void introduce(const Subject& subject, const LoadedPlan* next = nullptr) const;
  bool add_link(const LinkRequest& request);
  void require_fair_share(const LoadedPlan& loaded) const;
  void tell_process();

  ProbeKit& kit_;
  Process& process_;
  ByFile links_;
  std::optional<Watchdog::Sharer> sharer_;  // once it has had a per-file link
  std::map<std::string, Subject> subjects_;
};

}  // namespace hookline
