#include "session/lane_session.h"

#include <poll.h>
#include <sys/syscall.h>

#include "adapters/hook_rule.h"
#include "base/error.h"
#include "base/rights.h"
#include "binary/probe_file.h"
#include "model/filter.h"
#include "session/findings.h"
#include "session/image.h"

namespace hookline {
namespace {

// A thread that is about to fork, or to grow its lane, can make no call to wake us, and waits for
// its answer.
constexpr Nanoseconds question_interval = std::chrono::milliseconds{2};

}  // namespace

LaneSession::LaneSession(const SessionSettings& settings)
    : settings_{settings}, rules_{settings.lane, settings.adapters, own_seccomp_filters()} {}

void LaneSession::start(int pid) {
  command_ = pid;
  started_ = Clock::now();
}

bool LaneSession::Process::has_ended() const {
  pollfd readable{handle.get(), POLLIN, 0};
  return poll(&readable, 1, 0) == 1;
}

bool LaneSession::is_descendant(int pid) const {
  for (int level = 0; level < 64 && pid > 1; ++level) {
    if (pid == command_ || processes_.contains(pid)) return true;
    pid = read_parent(pid);
  }
  return false;
}

void LaneSession::adopt(int pid, const Fd& lane) {
  if (!lane) {
    notices_.add({pid, Code::lane_refused,
                  "it is not counted, because it could not make a lane; raise its limits on file "
                  "size (256 KiB), address space (8 MiB) and descriptors"});
    return;
  }
  if (const auto version = LaneFile::other_version_at_rest(lane)) {
    notices_.add({pid, Code::lane_refused,
                  fmt::format("it is not counted, because its lane cannot be read: {}",
                              other_lane_version(*version))});
    return;
  }
  catch_up();  // its number may be that of a process that has ended
  if (!processes_.contains(pid)) {
    processes_.emplace(pid, Process{++last_order_,
                                    pid == command_ ? started_ : Clock::now(),
                                    Fd{syscall(SYS_pidfd_open, pid, 0)},
                                    {rules_, pid}});
  }
  Process& process = processes_.at(pid);
  process.command = launch_of(read_start_up(pid), "", settings_.adapters).command;
  process.container = read_container(pid).value_or(Container{});
  process.lanes.adopt(lane);
}

std::vector<int> LaneSession::descriptors() const {
  std::vector<int> all;
  all.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) all.push_back(process.handle.get());
  return all;
}

Clock::time_point LaneSession::next_deadline() const {
  return Clock::now() + (processes_.empty() ? std::chrono::seconds{1} : question_interval);
}

void LaneSession::catch_up() {
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    auto& [pid, process] = *entry;
    if (process.has_ended()) {
      report_on(pid, process);
      entry = processes_.erase(entry);
      continue;
    }
    if (!process.lanes.answer_questions()) {
      notices_.add(
          {pid, Code::children_not_counted,
           "it forked under a seccomp filter, which might kill a child for making a lane; if "
           "the filter allows memfd_create and Unix sockets, use --lane on"});
    }
    ++entry;
  }
}

const EventRule* LaneSession::rule_of(int pid, const std::string& runtime, const HookSchema& hook) {
  const Adapter* adapter = find_adapter(settings_.adapters, runtime);
  EventRule event = adapter != nullptr ? rule_for(hook, *adapter) : rule_for(hook);
  if (event.bridged && !is_standard_event(event.name)) return nullptr;
  if (offered_events_.size() == HL_MAX_SITES || events_.size() == HL_MAX_SITES)
    throw Error{"the processes have more than {} events, the limit", int{HL_MAX_SITES}};
  offered_events_.insert(event.name);
  if (!settings_.selection.wants(event)) return nullptr;
  if (!hook.has(HOOKLINE_HOOK_HAS_LANE)) {
    notices_.add(
        {pid, Code::event_unavailable,
         fmt::format("{} is not counted in code that was built with headers from before the "
                     "lane; build it again, or use sudo",
                     event.name)});
    return nullptr;
  }
  settings_.selection.drop_unwanted_labels(event);
  return &*events_.insert(std::move(event)).first;
}

void LaneSession::report_on(int pid, Process& process) {
  if (const std::uint64_t children = process.lanes.forks_unanswered(); children != 0) {
    notices_.add({pid, Code::children_not_counted,
                  fmt::format("{} of its children are not counted, because hookline did not answer "
                              "their forks in time",
                              children)});
  }
  for (const std::string& runtime : process.lanes.runtimes()) {
    ProcessReport report{pid, process.command, runtime, process.container.id,
                         seconds_of(Clock::now() - process.since)};
    report.since_seconds = seconds_of(process.since - started_);
    std::vector<Notice> notices;
    process.lanes.add_to(
        report, notices,
        {.rule_for = [&](const HookSchema& hook) { return rule_of(pid, runtime, hook); },
         .selection = settings_.selection,
         .limits = settings_.kernel,
         .is_last = true,
         .probes_twins = false,
         .exited_after =
             process.has_ended() ? std::optional{Clock::now() - process.since} : std::nullopt});
    for (Notice& notice : notices) notices_.add(std::move(notice));

    reports_.emplace(process.order, std::move(report));
  }
}

Snapshot LaneSession::finish(const std::string& why) {
  Snapshot snapshot{seconds_of(Clock::now() - started_), "none", {}, {}};
  snapshot.started_unix_ms = unix_nanoseconds(started_) / 1'000'000;
  catch_up();
  for (auto& [pid, process] : processes_) {
    report_on(pid, process);
    if (process.handle)
      notices_.add({pid, Code::still_running,
                    "it outlived the command, and its later events are not counted"});
  }
  for (auto& [order, report] : reports_) snapshot.processes.push_back(std::move(report));
  notices_.add(
      {0, Code::lane_only,
       fmt::format("only the fast lane was read, so these were not seen: HotSpot, Ruby, PHP and "
                   "CPython's own probes; programs that do not link hookline::runtime; and "
                   "processes that are sandboxed, in another network namespace, made by clone, or "
                   "started with a cleared environment. The cause: {}",
                   why)});
  if (snapshot.processes.empty()) {
    notices_.add({0, Code::nothing_seen,
                  "nothing was seen, because no process had a lane; a Python needs the bridge, "
                  "which run cannot load under -I, -S or -E, or into another minor version"});
  } else {
    explain_silence(snapshot, settings_.selection, offered_events_, true, notices_);
  }
  snapshot.notices = notices_.list();
  keep_methods(snapshot, settings_.selection.filters);
  return snapshot;
}

}  // namespace hookline
