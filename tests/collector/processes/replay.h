// A lifecycle with a stand-in for the kernel and the probes. Times are in milliseconds.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "processes/lifecycle.h"

namespace hookline {

using Happening = ProcessEvent::Kind;

inline Clock::time_point at_ms(double milliseconds) {
  return Clock::time_point{std::chrono::hours{1}} +
         std::chrono::round<Nanoseconds>(std::chrono::duration<double, std::milli>{milliseconds});
}

inline std::string path_of(std::uint64_t file) { return "/file" + std::to_string(file); }

// Every file that a scan is shown has probes. A link outlives an exec, and a per-file link serves
// every process.
class Replay : public LifecycleListener {
 public:
  explicit Replay(LifecycleRules rules = {}, bool per_file = false)
      : lifecycle{rules}, per_file_{per_file} {
    lifecycle.add_listener(*this);
  }

  void tell(Happening kind, int pid, double ms) { lifecycle.apply({kind, pid, at_ms(ms)}); }
  void fork(int parent, int child, double ms, bool shares_memory = false) {
    lifecycle.apply({.kind = Happening::forked,
                     .pid = child,
                     .time = at_ms(ms),
                     .parent = parent,
                     .shares_memory = shares_memory});
  }
  void exec(int pid, std::uint64_t file, double ms, bool leader_replaced = false) {
    lifecycle.apply({.kind = Happening::executed,
                     .pid = pid,
                     .time = at_ms(ms),
                     .path = path_of(file),
                     .inode = file,
                     .leader_replaced = leader_replaced});
  }
  // A process that was there before the watch.
  Process& found(int pid, const std::set<std::uint64_t>& files) {
    Process& process = lifecycle.admit(pid, at_ms(-2));
    scan(pid, files, -1, Moment::found);
    return process;
  }

  void scan(int pid, const std::set<std::uint64_t>& files, double ms,
            Moment moment = Moment::running) {
    Process& process = *lifecycle.find(pid);
    process.coverage().begin_scan();
    for (const std::uint64_t file : files) {
      if (!handled_[pid].insert(file).second) continue;
      process.open_entry("vm");
      process.set_probes(per_file_ ? Probes::shared : Probes::own);
      if (!per_file_) lifecycle.note_probed_executable(process.program().inode);
      const Clock::time_point since = links[per_file_ ? 0 : process.serial()]
                                          .try_emplace(file, at_ms(ms + 0.001))
                                          .first->second;
      if (const auto delay = process.coverage().on_attached({path_of(file), file, since}, moment))
        delays.push_back(*delay);
    }
    process.on_scanned(moment, {.is_whole = true}, at_ms(ms), at_ms(ms + 0.002), {});
  }

  // The codes of the notices of the entries that have ended, by the process's serial number.
  std::map<std::uint64_t, std::set<std::string>> take_codes() {
    std::map<std::uint64_t, std::set<std::string>> codes;
    for (const Entry& entry : lifecycle.take_ended()) {
      codes[entry.process];
      for (const auto* notices : {&entry.notices, &entry.notices_of_steps}) {
        for (const Notice& notice : *notices) codes[entry.process].insert(notice.code.name());
      }
    }
    return codes;
  }

  // Those that a running process has now.
  std::set<std::string> codes_of(int pid) {
    std::set<std::string> codes;
    for (const Entry& entry : lifecycle.find(pid)->entries()) {
      for (const Notice& notice : entry.notices) codes.insert(notice.code.name());
    }
    return codes;
  }

  void on_begin(Process& process, const ProcessEvent* fork) override {
    if (fork != nullptr && lifecycle.find(fork->parent)->probes() == Probes::shared)
      process.set_probes(Probes::shared);
    begun[process.serial()] = {process.pid(), process.since()};
  }
  void on_event(Process& process, const ProcessEvent& event) override {
    if (event.kind == Happening::executed) handled_.erase(process.pid());
    if (event.kind == Happening::first_hit) {
      subjects_[process.pid()] = event.subject;
      process.open_entry("vm");
    }
  }
  [[nodiscard]] bool is_of_successor(const ProcessEvent& hit) const override {
    return subjects_.contains(hit.pid) && subjects_.at(hit.pid) != hit.subject;
  }
  void on_gone(int pid) override {
    handled_.erase(pid);
    subjects_.erase(pid);
  }

  Lifecycle lifecycle;
  std::map<std::uint64_t, std::map<std::uint64_t, Clock::time_point>> links;  // by process and file
  std::map<std::uint64_t, std::pair<int, Clock::time_point>> begun;           // by process
  std::vector<Nanoseconds> delays;

 private:
  bool per_file_;
  std::map<int, std::set<std::uint64_t>> handled_;
  std::map<int, std::uint32_t> subjects_;
};

}  // namespace hookline
