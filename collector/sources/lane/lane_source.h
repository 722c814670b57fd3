// The source that reads the fast lane.
//
// A probe costs a trap into the kernel, about a microsecond. A program that links hookline's
// runtime library can instead count its hooks by itself, in a few nanoseconds, in a piece of shared
// memory called its *lane*. The collector maps the lane and reads a copy of it whenever it needs
// figures. The mapping outlives the process, so even a crash loses no count. The process can write
// anything there, so the copy is checked as untrusted input (records.h).
//
// A lane never has to take an event. Each hook has a second probe, its *fallback site*, which fires
// for any event that the lane has refused, as before the lane exists. So with BPF this source
// builds on the uprobe source: that one probes the fallback sites, which also turns the hooks on,
// and the two add their counts to the same rows.
//
// Making a lane takes system calls, for which a seccomp filter might kill the process. So a process
// makes one only when a collector has checked its filters. That comes about in one of two ways:
//
//   - Under `run`, the process connects to a socket before its own code runs, and hands its lane in
//     (lane_socket.h). This needs no BPF. Without BPF the answer also says which hooks to turn on.
//   - A process that is already running traps at first, and asks for a lane through a probe. The
//     collector answers with an *offer*, which is a semaphore that it raises for a few milliseconds
//     (lane_contact.h). The process makes its lane, and the collector finds that in its mappings.
//
// Several collectors can read one lane. Each leaves out what was counted before it came
// (process_lanes.h). runtime/lane/lane.c describes the process's side.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "sources/lane/lane_contact.h"
#include "sources/lane/lane_socket.h"
#include "sources/uprobe/uprobe_source.h"

namespace hookline {

class LaneSource : public Source {
 public:
  // `probes` is null without BPF, and must otherwise outlive this.
  LaneSource(const SourceContext& context, UprobeSource* probes);

  void on_event(Process& process, const ProcessEvent& event) override;
  void on_end(Process& process, Clock::time_point until) override;
  void on_scan(Process& process, Scan& scan) override;

  void prepare_command(Environment& environment) override;
  void settle() override;
  void start(Clock::time_point time) override;
  [[nodiscard]] std::vector<int> descriptors() const override;
  [[nodiscard]] Clock::time_point next_deadline() const override;
  void catch_up() override;
  void keep_house() override;

  void read(EntryReading& reading) override;
  void forget_ended() override;
  void add_to(Inventory& inventory) const override;
  void stop_counting() override;

 private:
  ProcessLanes& lanes_of(const Process& process);
  LaneContact& contact_of(const Process& process);
  void on_request(Process& process, int thread);
  void end_offers();
  void serve_socket();
  void adopt_without_bpf(const Handover& handover);
  void stream_slow_calls(const Entry& entry, ProcessLanes& lanes, bool is_last);
  [[nodiscard]] bool wants_gauge(const EventRule& gauge, const EntryReading& reading) const;
  const EventRule* rule_without_bpf(const std::string& runtime, const HookSchema& hook);

  const SourceContext& context_;
  UprobeSource* probes_;
  LaneRules rules_;
  std::map<std::uint64_t, ProcessLanes> lanes_;  // by the process's serial number
  std::vector<std::uint64_t> ended_;
  std::optional<LaneSocket> socket_;
  bool is_counting_ = false;

  // With BPF, by PID.
  std::map<int, LaneContact> contacts_;
  std::set<int> offered_;

  // Without BPF.
  std::set<int> adopted_;  // the processes that have handed a lane in, and still run
  std::set<EventRule> events_;
  std::set<std::string> offered_events_;
  bool has_wanted_gauge_ = false;
};

}  // namespace hookline
