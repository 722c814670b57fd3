// A target's life: the news that reaches it, and its subjects. looking.cpp has its files.
#include "session/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "session/bridges.h"
#include "session/findings.h"
#include "sources/uprobe/stream/stream.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

// Most children run another program before this, and need no look until then.
constexpr Nanoseconds first_look_delay = 250ms;

constexpr size_t most_launchers_named = 4;

bool is_own(const std::pair<const InodeId, std::shared_ptr<Link>>& entry) {
  return !entry.second->is_per_file();
}

}  // namespace

Target::Target(Tracing& tracing, int pid, Clock::time_point since)
    : tracing_{tracing}, pid_{pid}, since_{since}, pace_{since + first_look_delay}, image_{since} {
  set_pace(pace_);
}

Target::Target(const Target& parent, int pid, Clock::time_point since, bool shares_memory)
    : Target{parent.tracing_, pid, since} {
  parent_ = parent.pid_;
  command_ = parent.command_;
  image_.name = parent.image_.name;
  image_.executable_inode = parent.image_.executable_inode;
  image_.launch = parent.image_.launch;
  image_.launchers_before = parent.image_.launchers_before;
  image_.name_as_launcher = parent.image_.name_as_launcher;
  image_.waits_for_us = parent.image_.waits_for_us;
  image_.barings = parent.image_.barings;
  image_.forked = image_.is_new = true;
  // A report has the parent's entry for that, but a child's metrics may outlive its parent's.
  image_.tells_of_its_files = tracing_.settings.kernel.for_metrics && !shares_memory;
  for (const auto& entry : parent.links_) {
    if (!is_own(entry)) links_.insert(entry);
  }
  if (!links_.empty()) sharer_.emplace(tracing_.watchdog, pid_);
  if (shares_memory) {
    image_.handled = parent.image_.handled;
    return;
  }
  note_overtaken_links();
  // The child has its parent's breakpoints, but a per-process link counts none of its hits.
  image_.forked_unheld = parent.has_own_link();
  if (image_.forked_unheld) image_.waits_for_us = false;
  if (parent.is_traced() || parent.image_.unseen_change) on_change(since);
}

Target::~Target() { tracing_.agenda.erase({pace_.next(), pid_}); }

void Target::set_pace(const Pace& pace) {
  tracing_.agenda.erase({pace_.next(), pid_});
  pace_ = pace;
  tracing_.agenda.emplace(pace_.next(), pid_);
}

void Target::on_change(Clock::time_point time) {
  if (!image_.unseen_change) image_.unseen_change = time;
  Pace sooner = pace_;
  sooner.expect_change(time);
  set_pace(sooner);
}

void Target::on_exec(const hl_exec& exec) {
  const Clock::time_point now = moment_at(exec.process.time_ns);
  if (exec.process.leader_replaced != 0) {
    // The exec of another thread ends the first one, and that is no silence.
    image_.leader_exited = false;
    drop_own_links();
  }
  Image next{now, std::string{exec.path, strnlen(exec.path, sizeof exec.path)}, exec.inode};
  next.launchers_before = image_.launchers_before;
  if (image_.name_as_launcher && next.launchers_before.size() < most_launchers_named)
    next.launchers_before.insert(*image_.name_as_launcher);
  // A look that came during the exec saw the new program, and not the old one.
  const auto early = std::ranges::find(image_.linked_late, exec.inode,
                                       [](const auto& entry) { return entry.second; });
  if (early != image_.linked_late.end() && image_.executable_inode != exec.inode)
    next.linked_late.insert(image_.linked_late.extract(early));
  // A child or a short step of a launcher that only runs another program is worth no series.
  const bool was_only_a_step = image_.forked || (subjects_.empty() && now - image_.since < 1s);
  if (!was_only_a_step || !tracing_.settings.kernel.for_metrics) {
    for (Notice& notice : image_.all_notices(pid_, tracing_.settings.holds))
      earlier_notices_.add(std::move(notice));
    for (auto& [runtime, notice] : runtimes_without_probes())
      earlier_notices_.add(std::move(notice));
  }
  for (auto& [runtime, subject] : subjects_) {
    subject.until = subject.until.value_or(now);
    subject.fleeting = subject.inherited;
    subject.was_bridged_alone = subject.was_bridged_alone || image_.is_bridged_alone[runtime];
  }
  thread_ = pid_;
  container_.reset();
  image_ = std::move(next);
  image_.accounted_for = false;
  image_.is_new = true;
  note_overtaken_links();
  lane_contact_.on_exec();
  on_change(now);
  if (tracing_.settings.scope.kind == HL_DESCENDANTS) examine_executable(exec);
}

// The process runs on while its news waits, so a link from before the news can still be late.
void Target::note_overtaken_links() {
  for (const auto& [inode, link] : links_) {
    if (link->since() > image_.since) image_.linked_before_the_news.insert(inode);
  }
}

void Target::on_thread_exit(int thread) {
  if (thread != thread_ || !has_own_link()) return;
  image_.leader_exited = true;
  if (!Programs::can_link_by_thread()) return;
  drop_own_links();
  on_change(Clock::now());
}

void Target::drop_own_links() {
  for (const auto& entry : links_) {
    if (is_own(entry)) entry.second->close();
  }
  guards_.clear();
}

bool Target::has_own_link() const { return std::ranges::any_of(links_, is_own); }

bool Target::has_closed_link() const {
  return std::ranges::any_of(links_, [](const auto& entry) { return !entry.second->is_open(); });
}

bool Target::holds(const Link& link) const {
  return std::ranges::any_of(links_,
                             [&](const auto& entry) { return entry.second.get() == &link; });
}

const Subject* Target::find_subject(const std::string& runtime) const {
  const auto found = subjects_.find(runtime);
  return found == subjects_.end() ? nullptr : &found->second;
}

void Target::note_uncounted_children() {
  image_.notices.add(
      {pid_, Code::children_not_counted,
       "it has workers or other children, and those are not counted; add --children"});
  identify();
}

void Target::on_interruption() {
  image_.notices.add({pid_, Code::interrupted,
                      "its probes were taken out while hookline was stopped or stalled, so its "
                      "events of that time are missing"});
  on_change(Clock::now());
}

void Target::on_lane_request(int thread) {
  // A per-file link can speak before the first look.
  if (!lane_contact_.has_library()) on_change(Clock::now());
  lane_contact_.on_request(thread);
}

void Target::on_lane_made() {
  const ShortageWatch descriptors;
  if (!lane_contact_.on_made(thread_) || descriptors.saw_shortage()) on_change(Clock::now());
  // Another collector may open the lane, and then its events no longer trap.
  if (descriptors.saw_shortage()) note_shortage();
}

void Target::on_switch_turned_on(const Switch& setting) {
  identify();
  if (image_.launch) image_.launch->switches_on.insert(&setting);
  for (const auto& [runtime, subject] : subjects_) {
    if (!subject.until) subject_for(runtime);
  }
}

bool Target::on_first_hit(unsigned runtime, SubjectId id) {
  Subject& subject = subject_for(runtime_numbered(tracing_.settings.adapters, runtime));
  if (subject.id == 0) subject.id = id;
  introduce(subject);
  return subject.id == id;
}

// Before its link is made, so that the stream knows an event before it comes.
void Target::introduce(const Subject& subject, const LoadedPlan* next) const {
  Stream* const stream = tracing_.hooks.stream;
  if (stream == nullptr) return;
  Origin origin{pid_, subject.command, subject.runtime};
  const auto add_events = [&](const LoadedPlan& loaded) {
    for (const EventTicket& event : loaded.events) {
      const EventRule& rule = *event->key;
      if (rule.runtime != subject.runtime) continue;
      if (&loaded == next && rule.streamed)
        stream->describe(static_cast<EventId>(event->first), rule);
      if (!rule.from_hook) origin.own_events.insert(rule.name);
    }
  };
  for (const auto& [inode, link] : links_) add_events(link->plan());
  if (next != nullptr) add_events(*next);
  if (subject.id != 0) stream->introduce(subject.id, std::move(origin));
}

void Target::on_fresh_start() {
  image_.linked_late.clear();
  image_.launchers_before.clear();
  image_.waits_for_us = true;
  image_.accounted_for = true;
  image_.forked_unheld = false;
}

void Target::on_gave_up() {
  image_.linked_late.merge(image_.linked_at_last_look);
  image_.waits_for_us = false;
  image_.accounted_for = false;
}

void Target::identify() {
  // A tick is too coarse to tell every reuse of a PID, so it serves only where a process can
  // return.
  if (start_ticks_ == 0 && tracing_.settings.scope.kind == HL_CGROUP)
    start_ticks_ = read_start_ticks(pid_);
  // A process that has ended already was most likely where its parent is.
  if (!container_) container_ = read_container(thread_);
  if (!container_ && subjects_.empty()) container_ = read_container(parent_);
  if (!image_.launch)
    image_.launch = launch_of(read_start_up(thread_), image_.name, tracing_.settings.adapters);
  if (image_.launch->was_readable || command_.empty() || subjects_.empty())
    command_ = image_.launch->command;
}

Subject Target::new_subject(const std::string& runtime) const {
  return {.process = serial_,
          .start_ticks = start_ticks_,
          .pid = pid_,
          .runtime = runtime,
          .command = command_,
          .container = container_.value_or(Container{}),
          .since = image_.since,
          .lanes = lane_contact_.lanes(),
          .inherited = image_.forked};
}

Subject& Target::subject_for(const std::string& runtime) {
  identify();
  if (!subjects_.contains(runtime)) {
    Subject subject = new_subject(runtime);
    subject.order = ++tracing_.last_serial;
    if (!tracing_.settings.kernel.per_file) subject.id = tracing_.programs.counters().add_subject();
    subjects_[runtime] = std::move(subject);
  }
  Subject& subject = subjects_.at(runtime);
  subject.command = command_;
  if (container_) subject.container = *container_;
  subject.until.reset();
  subject.fleeting = false;
  subject.inherited = subject.inherited && image_.forked;
  if (const Adapter* adapter = find_adapter(tracing_.settings.adapters, runtime)) {
    for (const auto& [name, setting] : adapter->switches) {
      if (image_.launch && image_.launch->switches_on.contains(&setting))
        subject.switches_on.insert(name);
    }
  }
  return subject;
}

std::map<std::string, Notice> Target::runtimes_without_probes() const {
  std::map<std::string, Notice> notices;
  for (const auto& [runtime, path] : image_.files_of_runtimes) {
    if (image_.has_unreadable_file || (subjects_.contains(runtime) && !subjects_.at(runtime).until))
      continue;
    notices[runtime] = {pid_, Code::no_probes,
                        find_adapter(tracing_.settings.adapters, runtime)->lacks_probes(path)};
  }
  return notices;
}

bool Target::awaits_bridge() const {
  return std::ranges::any_of(subjects_,
                             [](const auto& entry) { return has_sleeping_bridge(entry.second); });
}

void Target::note_sleeping_bridge() {
  if (awaits_bridge()) image_.notices.add(describe_sleeping_bridge(pid_));
}

std::vector<Subject> Target::subjects() const {
  std::map<std::string, Subject> all = subjects_;
  for (const auto& [runtime, is_alone] : image_.is_bridged_alone) {
    if (is_alone) all.at(runtime).was_bridged_alone = true;
  }
  const auto bearer = [&](const std::string& runtime) -> Subject& {
    Subject& subject = all.try_emplace(runtime, new_subject(runtime)).first->second;
    subject.until.reset();
    return subject;
  };
  for (auto& [runtime, notice] : runtimes_without_probes())
    bearer(runtime).notices.push_back(std::move(notice));
  std::vector<Notice> notices = image_.all_notices(pid_, tracing_.settings.holds);
  if (std::optional<Notice> notice = lane_contact_.notice()) notices.push_back(std::move(*notice));
  for (Notice& notice : notices) {
    const auto running =
        std::ranges::find_if(all, [](const auto& entry) { return !entry.second.until; });
    (running == all.end() ? bearer("") : running->second).notices.push_back(std::move(notice));
  }
  std::vector<Subject> list;
  list.reserve(all.size());
  for (auto& [runtime, subject] : all) list.push_back(std::move(subject));
  return list;
}

std::vector<Subject> Target::finish(Clock::time_point until) {
  if (image_.unseen_change && (!image_.forked || image_.forked_unheld)) tracing_.hooks.unseen();
  if (image_.unseen_change && image_.is_new && !image_.forked && !has_own_link() &&
      tracing_.linked_executables.contains(image_.executable_inode)) {
    image_.notices.add(describe_end_before_attach(pid_));
    if (!image_.launch || !image_.launch->was_readable) command_ = base_name(image_.name);
  }
  std::vector<Subject> all = subjects();
  for (Notice& notice : earlier_notices_.list()) {
    if (all.empty()) all.push_back(new_subject(""));
    all.front().notices.push_back(std::move(notice));
  }
  for (Subject& subject : all) subject.until = subject.until.value_or(until);
  return all;
}

}  // namespace hookline
