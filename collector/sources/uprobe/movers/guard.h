// Keeps a program alive that moves its own code.
//
// Some programs copy their code and put the copy in its place, mostly to get it onto huge pages.
// PHP does so under opcache.huge_code_pages. The copy has every breakpoint that the original had,
// but the kernel knows a probe only in a mapping of its file. So it takes a copied breakpoint for
// the program's own, and kills the program with SIGTRAP.
//
// Nothing tells us when a program reads its code. But before a copy can run, the program must call
// mmap, munmap or mremap on the original, or mprotect on the copy. So in a process that shows the
// signs of a mover (signs.h), those four functions are probed before any site is, in libc and in
// any file that takes their place. So are the mover's own system calls of that kind (own_calls.h).
// The BPF program there (bpf/movers.bpf.h) lets ordinary calls pass. One that may put a copy to use
// waits, while this class finds the copy by the code around each breakpoint (site_code.h) and
// repairs it.
//
// A mover may also come by dlopen, and move the code before the collector has heard of it. So in
// any process with links of its own, glibc's loader waits just before it maps a library's code,
// until that library has been judged (held_loads.h), and guarded if need be.
//
// A mover cannot always have a guard: the main thread may not make one in time, and a mover may
// move the C library, which has the guard's probes. Such a process is bared: every breakpoint is
// taken out of it before it goes on, and it is linked afresh later.
//
// The answers come from a sibling process. The main thread may be making a link, for which the
// kernel can wait until every running probe has returned, the waiting one among them. And a copy
// that was made while the probes were in must be repaired even if the collector has been stopped or
// killed since. For the same reason the guard's probes go after the others.
//
// A per-file link puts its breakpoints into a new process before anybody could guard it, so a
// mover's file is only ever linked for each process. A file that a library moves shows no signs,
// so it loses its per-file link when the first such process is seen.
#pragma once

#include <hookline_bpf/mover_abi.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernel/closer.h"
#include "kernel/mapped_array.h"
#include "kernel/programs.h"
#include "kernel/ring.h"
#include "kernel/sibling.h"
#include "kernel/watchdog.h"
#include "sources/uprobe/movers/held_loads.h"
#include "sources/uprobe/movers/site_code.h"

namespace hookline {

// The guard's probes in one file of one process. They may be copied too, so it keeps their code
// known.
class GuardLink {
 public:
  GuardLink(Closer& closer, std::vector<Fd> descriptors, std::shared_ptr<const SiteCode> code)
      : closer_{closer}, descriptors_{std::move(descriptors)}, code_{std::move(code)} {}
  GuardLink(const GuardLink&) = delete;
  GuardLink& operator=(const GuardLink&) = delete;
  ~GuardLink() { closer_.add_last(std::move(descriptors_)); }

  [[nodiscard]] const std::vector<Fd>& descriptors() const { return descriptors_; }

 private:
  Closer& closer_;
  std::vector<Fd> descriptors_;
  std::shared_ptr<const SiteCode> code_;
};

class MoveGuard {
 public:
  struct Move {
    int pid;
    std::string path;  // of the file whose probed code is about to be replaced
  };

  // Throws Error.
  MoveGuard(Programs& programs, const Watchdog& watchdog)
      : programs_{programs}, watchdog_{watchdog} {}
  MoveGuard(const MoveGuard&) = delete;
  MoveGuard& operator=(const MoveGuard&) = delete;
  ~MoveGuard();

  [[nodiscard]] int pid() const { return process_ ? process_->pid() : 0; }

  // Call it before the file is linked. A file with no probes has no `code`.
  void learn(std::uint64_t inode, const std::shared_ptr<const SiteCode>& code);

  // Probes the calls in one file of a process. Returns none if this kernel or these rights do not
  // allow a guard. Throws Error.
  std::vector<Fd> link(const Fd& file, const std::vector<Uprobe>& calls, int pid);

  // Each is listed before its process goes on, and so before the kernel tells of its exit.
  std::vector<Move> take_moves();
  std::vector<int> take_bared();  // the processes

  // Readable when a process waits to load what may be a mover. It goes on after a visit that
  // returns true, and is otherwise bared.
  [[nodiscard]] int descriptor() const { return loads_.descriptor(); }
  void visit_loads(const std::function<bool(int pid, const Fd& library)>& visit);

 private:
  // A file whose code may be about to be replaced. Only then can its semaphores be lowered.
  struct Unsettled {
    int thread;
    MappedFileId file;
    std::shared_ptr<const SiteCode> code;
    Clock::time_point deadline;
  };

  bool start();
  void serve(int moves, int watchdog_end);
  void settle();
  void let_go(const hl_move& move);
  void bare(const hl_move& move);
  void answer(const hl_move& move);
  bool answer(const hl_move& move, const Mapping& file, const std::shared_ptr<const SiteCode>& code,
              const std::vector<Mapping>& mappings);
  std::vector<std::shared_ptr<const SiteCode>> candidates_for(const Mapping& file);

  Programs& programs_;
  const Watchdog& watchdog_;
  std::optional<bool> is_possible_;
  std::optional<MappedArray<hl_move_answers>> answers_;
  HeldLoads loads_;

  std::mutex answering_;  // for these two
  std::optional<Ring> ring_;
  std::vector<Unsettled> unsettled_;

  std::mutex mutex_;                                                           // for these three
  std::set<std::pair<std::uint64_t, std::shared_ptr<const SiteCode>>> files_;  // with inode numbers
  std::vector<Move> moves_;
  std::vector<int> bared_;

  std::optional<Sibling> process_;
};

}  // namespace hookline
