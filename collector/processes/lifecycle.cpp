#include "processes/lifecycle.h"

#include <algorithm>

namespace hookline {
namespace {

// From the announcement of a mapping until a scan can expect to see it.
constexpr Nanoseconds time_to_map = std::chrono::milliseconds{1};
constexpr size_t most_executables_remembered = 4096;

}  // namespace

void Lifecycle::apply(const ProcessEvent& event) {
  using enum ProcessEvent::Kind;
  Process* const known = find(event.pid);
  switch (event.kind) {
    case forked: return on_fork(event);
    case entered: return on_entry(event);
    case executed: {
      Process& process = admit(event.pid, event.time);
      process.on_exec(event);
      return announce(process, event);
    }
    case mapping:
      if (known == nullptr) return;
      known->coverage().on_load();
      return known->on_change(event.time + time_to_map);
    case thread_exited:
      if (known == nullptr || known->thread() != event.thread || known->probes() != Probes::own)
        return;
      known->coverage().set_leader_exited(true);
      return announce(*known, event);
    case exited:
      // A listing may have found a newer process with this PID.
      if (known == nullptr || known->since() >= event.time) return;
      if (event.killed_at_bytes) announce(*known, event);
      return retire(event.pid, event.time);
    case first_hit:
      if (std::ranges::any_of(
              listeners_, [&](const auto* listener) { return listener->is_of_successor(event); }))
        retire(event.pid, event.time);
      return announce(admit(event.pid, event.time), event);
    case wants_lane:
    case made_lane:
      if (known != nullptr) announce(*known, event);
  }
}

void Lifecycle::on_fork(const ProcessEvent& fork) {
  Process* const parent = find(fork.parent);
  if (!rules_.follows_children) {
    if (parent == nullptr || fork.shares_memory) return;
    if (parent->probes() != Probes::none) parent->tell_of_uncounted_children();
    return announce(*parent, fork);
  }
  // A listing has found the child already. An older process with its PID has ended unheard.
  if (const Process* known = find(fork.pid); known != nullptr && known->since() > fork.time) return;
  retire(fork.pid, fork.time);
  if (parent != nullptr) {
    Process& child = processes_.try_emplace(fork.pid, *parent, fork).first->second;
    for (LifecycleListener* listener : listeners_) listener->on_begin(child, &fork);
  } else if (!fork.shares_memory) {
    on_entry(fork);
  }
}

// For a process whose files are not known.
void Lifecycle::on_entry(const ProcessEvent& event) {
  Process& process = admit(event.pid, event.time);
  if (rules_.loads != Loads::unhurried) process.coverage().on_load();
  process.on_change(event.time);
}

void Lifecycle::announce(Process& process, const ProcessEvent& event) {
  for (LifecycleListener* listener : listeners_) listener->on_event(process, event);
}

Process& Lifecycle::admit(int pid, Clock::time_point since) {
  const auto [place, is_new] = processes_.try_emplace(pid, rules_, agenda_, pid, since);
  if (is_new) {
    for (LifecycleListener* listener : listeners_) listener->on_begin(place->second, nullptr);
  }
  return place->second;
}

void Lifecycle::retire(int pid, Clock::time_point until) {
  Process* const process = find(pid);
  if (process == nullptr) return;
  process->coverage().on_end(until);
  end(*process, until);
  for (LifecycleListener* listener : listeners_) listener->on_gone(pid);
  processes_.erase(pid);
}

void Lifecycle::end_all(Clock::time_point until) {
  for (auto& [pid, process] : processes_) end(process, until);
}

void Lifecycle::end(Process& process, Clock::time_point until) {
  for (LifecycleListener* listener : listeners_) listener->on_end(process, until);
  const Program& program = process.program();
  if (const Coverage& coverage = process.coverage(); coverage.has_unscanned_change()) {
    if (program.start != Program::Start::forked || coverage.has_inherited_probes())
      ++unseen_processes_;
    if (program.start == Program::Start::executed && process.probes() != Probes::own &&
        probed_executables_.contains(program.inode))
      process.tell_of_end_before_attach();
  }
  std::ranges::move(process.last_entries(until), std::back_inserter(ended_));
}

void Lifecycle::note_probed_executable(std::uint64_t inode) {
  if (probed_executables_.size() == most_executables_remembered) probed_executables_.clear();
  if (inode != 0) probed_executables_.insert(inode);
}

Process* Lifecycle::find(int pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

Clock::time_point Lifecycle::next_scan() const {
  return agenda_.scans.empty() ? Clock::time_point::max() : agenda_.scans.begin()->first;
}

Process* Lifecycle::due_by(Clock::time_point time) {
  return next_scan() <= time ? find(agenda_.scans.begin()->second) : nullptr;
}

}  // namespace hookline
