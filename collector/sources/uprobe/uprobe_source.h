// The source that puts BPF programs on a runtime's USDT probes and on a program's own hooks.
//
// Each file is planned once (plan/, links/catalog.h), and linked for each process or for all of
// them (links/). The counts stay in the kernel until an entry is read (tally.h). governor/ holds
// the cost of the probes within a budget, and movers/ keeps them from harming a process.
#pragma once

#include <map>
#include <optional>

#include "kernel/shield.h"
#include "sources/uprobe/governor/governor.h"
#include "sources/uprobe/probed_process.h"
#include "sources/uprobe/slow_pauses.h"

namespace hookline {

class UprobeSource : public Source {
 public:
  // Needs BPF. Throws Error.
  explicit UprobeSource(const SourceContext& context);
  UprobeSource(const UprobeSource&) = delete;
  UprobeSource& operator=(const UprobeSource&) = delete;
  ~UprobeSource() override;

  // For a source that builds on the probes.
  void set_link_hook(LinkHook hook) { on_link_ = std::move(hook); }
  [[nodiscard]] ProbeKit& kit() { return kit_; }

  void on_begin(Process& process, const ProcessEvent* fork) override;
  void on_event(Process& process, const ProcessEvent& event) override;
  [[nodiscard]] bool is_of_successor(const ProcessEvent& first_hit) const override;
  void on_end(Process& process, Clock::time_point until) override;
  void on_gone(int pid) override;
  void on_scan(Process& process, Scan& scan) override;
  void before_events() override;
  void after_events() override;
  [[nodiscard]] bool owns(int pid) const override {
    return pid == kit_.watchdog.pid() || pid == kit_.guard->pid() || is_shield(pid);
  }

  void prepare_exec(Process& process, const Fd& file, const std::string& path) override;
  void settle() override;
  void start(Clock::time_point time) override;
  [[nodiscard]] std::vector<int> descriptors() const override;
  [[nodiscard]] Clock::time_point next_deadline() const override;
  void catch_up() override;
  void keep_house() override;
  void prepare_to_stop() override;

  void begin_batch(std::span<const Entry> entries, Batch batch) override;
  void read(EntryReading& reading) override;
  void explain(EntryReading& reading) override;
  void forget_ended() override;
  void add_to(Inventory& inventory) const override;

  void stop_counting() override;
  bool leave(Leave how) override;

  // Null for an entry that another source has opened.
  [[nodiscard]] const Subject* subject_of(const Entry& entry) const;

 private:
  // Null for a process that is not followed.
  ProcessGuard* guard_of(int pid);
  void take_revocations();
  void keep_links_for_debuggers();
  void poll_counters();
  void take_out_wrong_probes();
  bool look_at_loops();
  void look_at_loops_twice();

  ProbeKit kit_;
  SlowPauseReader slow_pauses_{kit_, [this](SubjectId, std::uint64_t stack) {
                                 return *kit_.stacks->frames_of(static_cast<std::uint32_t>(stack));
                               }};
  LinkHook on_link_ = [](auto&&...) {};
  std::map<int, ProcessLinks> links_;
  std::map<int, ProbedProcess> processes_;
  std::optional<Governor> governor_;
  std::map<std::uint64_t, Subject> ended_;  // by their entries' order
  Counters::BySubject counts_;              // of the batch that is being read
  bool has_kept_links_ = false;
  bool is_counting_ = false;
  Clock::time_point next_poll_;
  Clock::time_point next_look_;  // at the loops
};

}  // namespace hookline
