// What is known of a process from one exec to the next, and what must be said about the moments
// when its files were not linked.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernel/programs.h"
#include "model/notices.h"
#include "processes/launch.h"
#include "processes/process.h"
#include "sources/uprobe/links/placement.h"
#include "sources/uprobe/movers/site_code.h"
#include "sources/uprobe/plan/missing_probes.h"

namespace hookline {

struct HandledFile {
  std::optional<InodeId> linked{};
  std::optional<Breakpoint> breakpoint{};
  std::shared_ptr<const SiteCode> code{};
};

struct Image {
  Clock::time_point since;
  std::string name{};
  std::uint64_t executable_inode = 0;
  Clock::time_point last_look = since;
  std::optional<Clock::time_point> unseen_change{};  // an exec or a mapping since that look
  std::optional<Clock::time_point> seen_change{};    // the last that a look has followed
  std::optional<Launch> launch{};
  std::map<MappedFileId, HandledFile> handled{};
  std::set<MappedFileId> glimpsed{};
  std::map<std::string, std::uint64_t> linked_late{};  // inode numbers, by path
  std::map<std::string, std::uint64_t> linked_at_last_look{};
  std::set<InodeId> linked_before_the_news{};  // made after its exec or fork, yet before we heard
  std::map<std::string, std::string> files_of_runtimes{};  // that should have probes
  std::map<std::string, bool> is_bridged_alone{};          // by runtime: without probes of its own
  // The static and Go programs, not named by --launcher, that it has come by since the last held
  // one.
  std::set<std::string> launchers_before{};
  std::optional<std::string> name_as_launcher{};  // if it is such a program itself
  std::optional<Mapping> unguarded_loader{};
  std::optional<Clock::time_point> bare_until{};  // while a mover runs with no guard
  std::optional<char> barings{};                  // as last read
  std::set<InodeId> interrupted{};  // linked before a baring, so their next link is not late
  Notices notices{};
  MissingProbes missing_probes{};
  bool could_wait = false;    // its program loads libraries
  bool waits_for_us = false;  // the audit library is in it
  bool accounted_for = true;  // nothing can have been loaded unseen
  bool tells_of_its_files = true;
  bool is_new = false;  // it has been followed since its fork or exec
  bool forked = false;
  bool forked_unheld = false;
  bool has_all_libraries = false;  // those that it starts with
  bool has_deferred_file = false;
  bool has_unreadable_file = false;
  bool leader_exited = false;
  bool has_mover = false;           // a file that may move its code
  bool has_moving_library = false;  // such a file that has no probes of its own
  bool has_moved_code = false;

  // `notices`, and those that follow from the rest. `holds` is whether it was meant to wait.
  [[nodiscard]] std::vector<Notice> all_notices(int pid, bool holds) const;
};

}  // namespace hookline
