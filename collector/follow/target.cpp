#include "follow/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "plan/command_name.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

// A process that does not wait for us is looked at often at first, while its loader is at work.
constexpr Nanoseconds first_look_interval = 2ms;
constexpr Nanoseconds longest_look_interval = 250ms;
constexpr Nanoseconds time_to_load = 200ms;

// The kernel raises a semaphore in the first writable mapping of its page. Until the loader has
// protected the other one, that is the wrong copy, and the probe could not be removed again.
bool semaphores_are_unambiguous(const Plan& plan, const MappedFileId& file,
                                const std::vector<Mapping>& mappings) {
  return std::ranges::all_of(plan.sites, [&](const PlannedSite& site) {
    return site.semaphore_offset == 0 ||
           std::ranges::count_if(mappings, [&](const Mapping& mapping) {
             return mapping.file == file && mapping.writable &&
                    site.semaphore_offset - mapping.offset < mapping.end - mapping.start;
           }) == 1;
  });
}

}  // namespace

Target::Target(Tracing& tracing, int pid, Clock::time_point since)
    : tracing_{tracing},
      pid_{pid},
      image_{since, since + longest_look_interval, longest_look_interval} {}

Target::Target(const Target& parent, int pid, Clock::time_point since, bool shares_memory)
    : Target{parent.tracing_, pid, since} {
  image_.name = parent.image_.name;
  image_.start_up = parent.image_.start_up;
  image_.waits_for_us = parent.image_.waits_for_us;
  image_.forked = true;
  if (shares_memory || !parent.is_traced()) {
    image_.handled = parent.image_.handled;
    return;
  }
  // The child has its parent's breakpoints, but a per-process link counts none of its hits.
  image_.forked_unheld = true;
  image_.waits_for_us = false;
  image_.next_look = since;
}

Target::~Target() {
  for (auto& [file, links] : links_) tracing_.closer.add(std::move(links));
}

void Target::prepare_exec(const Fd& executable, StartUp start_up) {
  const LoadedPlan& loaded = tracing_.catalog.plan_for(executable, start_up.executable);
  const std::string path = start_up.executable;
  image_.start_up = std::move(start_up);
  for (const Notice& notice : loaded.plan.notices)
    tracing_.notices.add(pid_, notice.code, notice.text);
  if (!loaded.plan.has_shared_pages) link(executable, path, loaded);
}

void Target::look(Moment moment) {
  image_.linked_at_last_look.clear();
  try {
    // The kernel drops a process from this set before its number can be reused.
    if (tracing_.programs.follows(pid_)) look_at_files(moment);
  } catch (const Error& error) {
    if (moment == Moment::first_look) throw;
    tracing_.notices.add(pid_, "attach_failed", error.what());
  }
  const bool hurry = !image_.waits_for_us || image_.has_deferred_file;
  image_.look_interval =
      hurry ? std::min(2 * image_.look_interval, longest_look_interval) : 2 * longest_look_interval;
  image_.next_look = Clock::now() + image_.look_interval;
}

void Target::look_at_files(Moment moment) {
  const std::vector<Mapping> mappings = read_mappings(pid_);
  if (mappings.empty()) {
    if (moment == Moment::first_look) on_leader_exit();
    return;
  }
  const std::vector<Mapping> files = code_files(mappings);
  // An inode number can come back as another file.
  std::erase_if(image_.handled, [&files](const MappedFileId& id) {
    return std::ranges::count(files, id, &Mapping::file) == 0;
  });
  image_.has_deferred_file = false;
  const bool fully_loaded = moment != Moment::running || Clock::now() - image_.since > time_to_load;

  for (const Mapping& mapping : files) {
    for (const Adapter& adapter : tracing_.adapters) {
      if (fully_loaded && !image_.forked && adapter.expects_probes_in(mapping.path)) {
        image_.files_of_runtimes[adapter.runtime] = mapping.path;
      }
    }
    if (image_.handled.contains(mapping.file)) continue;
    // A process that waits for us may be about to ask for this very file.
    if (moment == Moment::running && image_.waits_for_us &&
        image_.glimpsed.insert(mapping.file).second)
      continue;
    look_at_file(mapping, mappings, moment);
  }
}

void Target::look_at_file(const Mapping& mapping, const std::vector<Mapping>& mappings,
                          Moment moment) {
  image_.handled.insert(mapping.file);
  Fd file;
  try {
    file = open_mapped_file(pid_, mapping);
  } catch (const Error& error) {
    tracing_.notices.add(pid_, "unreadable_file", error.what());
  }
  if (!file) return;

  const LoadedPlan& loaded = tracing_.catalog.plan_for(file, mapping.path);
  for (const Notice& notice : loaded.plan.notices) {
    if (!image_.forked) tracing_.notices.add(pid_, notice.code, notice.text);
  }
  if (loaded.plan.has_shared_pages &&
      !semaphores_are_unambiguous(loaded.plan, mapping.file, mappings)) {
    image_.handled.erase(mapping.file);
    image_.glimpsed.insert(mapping.file);
    image_.has_deferred_file = true;
    if (moment == Moment::held) image_.look_interval = first_look_interval;
    return;
  }
  try {
    if (!link(file, mapping.path, loaded)) return;
  } catch (const Error& error) {
    if (moment == Moment::first_look) throw;
    return tracing_.notices.add(pid_, "attach_failed", error.what());
  }
  (moment == Moment::running ? image_.linked_late : image_.linked_at_last_look)
      .insert(mapping.path);
}

// Returns whether the file needed a new link.
bool Target::link(const Fd& file, const std::string& path, const LoadedPlan& loaded) {
  const Plan& plan = loaded.plan;
  try {
    std::map<std::string, SubjectId> ids;
    for (const std::string& runtime : plan.runtimes) ids[runtime] = subject_for(runtime).id;
    if (plan.sites.empty() || links_.contains(loaded.version)) return false;

    std::vector<Uprobe> uprobes = loaded.uprobes;
    for (size_t index = 0; index < uprobes.size(); ++index) {
      uprobes[index].cookie =
          HL_COOKIE(ids[plan.events[plan.sites[index].event].runtime], uprobes[index].cookie);
    }
    links_[loaded.version] = tracing_.programs.link(file, pid_, uprobes);
  } catch (const Error& error) {
    throw Error{"cannot attach to {} in process {}: {}", path, pid_, error.what()};
  }
  for (size_t index = 0; index < plan.events.size(); ++index) {
    subjects_.at(plan.events[index].runtime).events.insert(loaded.event_ids[index]);
  }
  return true;
}

Subject& Target::subject_for(const std::string& runtime) {
  if (!subjects_.contains(runtime)) {
    subjects_[runtime] = {.id = tracing_.programs.counters().add_subject(),
                          .pid = pid_,
                          .runtime = runtime,
                          .container_id = read_container_id(pid_),
                          .since = image_.since,
                          .inherited = image_.forked};
  }
  Subject& subject = subjects_.at(runtime);
  subject.until.reset();
  subject.fleeting = false;
  subject.inherited = subject.inherited && image_.forked;

  if (!image_.start_up) image_.start_up = read_start_up(pid_);
  const StartUp& start_up = *image_.start_up;
  if (!start_up.words.empty() || subject.command.empty()) {
    subject.command = command_name(start_up.executable.empty() ? image_.name : start_up.executable,
                                   start_up.words, tracing_.adapters);
  }
  if (const Adapter* adapter = find_adapter(tracing_.adapters, runtime)) {
    for (const auto& [name, setting] : adapter->switches) {
      if (start_up.has(setting)) subject.switches_on.insert(name);
    }
  }
  return subject;
}

void Target::on_exec(const hl_exec& exec) {
  const Clock::time_point now{Nanoseconds{exec.process.time_ns}};
  // The exec of another thread ends the first one, and that is no silence.
  if (exec.process.leader_replaced != 0) image_.leader_exited = false;
  close_image(now);
  for (auto& [runtime, subject] : subjects_) subject.fleeting = subject.inherited;
  // Those links follow a thread that is gone. They must be closed before new ones set the
  // breakpoints again, or both would count.
  if (exec.process.leader_replaced != 0) links_.clear();

  image_ = {now, now, first_look_interval / 2,
            std::string{exec.path, strnlen(exec.path, sizeof exec.path)}};
  image_.accounted_for = false;
  examine_executable(exec);
}

// A static executable never asks, and may be gone before the first look. Its file tells whether
// that matters.
void Target::examine_executable(const hl_exec& exec) {
  for (const std::string& path : {fmt::format("/proc/{}/exe", pid_), image_.name}) {
    const Fd file = open_regular(path);
    if (!file || version_of(file).inode != exec.inode) continue;
    const std::string real_path = read_link(file.path()).value_or(image_.name);
    const LoadedPlan& loaded = tracing_.catalog.plan_for(file, real_path);
    image_.accounted_for = !loaded.needs_loader;
    for (const Notice& notice : loaded.plan.notices)
      tracing_.notices.add(pid_, notice.code, notice.text);
    if (links_.contains(loaded.version)) {
      for (const std::string& runtime : loaded.plan.runtimes) subjects_.at(runtime).until.reset();
    } else if (!loaded.plan.sites.empty()) {
      image_.linked_late.insert(real_path);
    }
    return;
  }
}

void Target::on_fresh_start() {
  image_.linked_late.clear();
  image_.waits_for_us = true;
  image_.accounted_for = true;
  image_.forked_unheld = false;
}

void Target::on_gave_up() {
  image_.linked_late.merge(image_.linked_at_last_look);
  image_.waits_for_us = false;
  image_.accounted_for = false;
}

void Target::close_image(Clock::time_point until) {
  Notices& notices = tracing_.notices;
  if (image_.forked_unheld) {
    notices.add(pid_, "late_attach",
                "it was forked without waiting for hookline, so its first events may be missing");
  } else if (!image_.linked_late.empty()) {
    notices.add(
        pid_, "late_attach",
        fmt::format(
            "code in {} ran before hookline could attach, so its first events may be missing",
            fmt::join(image_.linked_late, " and ")));
  } else if (!image_.accounted_for) {
    const char* why = tracing_.holds
                          ? "did not wait for hookline (its environment was cleared, it is "
                            "sandboxed or set-uid, or its loader failed or is not glibc's)"
                          : "was not made to wait for hookline";
    notices.add(0, "not_held",
                fmt::format("{} {}, so probes that it loaded may have been missed",
                            base_name(image_.name), why));
  }
  if (image_.leader_exited) {
    notices.add(pid_, "leader_exited",
                "its first thread ended before the others; the kernel ties probes to that thread, "
                "so events from then on may be missing");
  }
  for (const auto& [runtime, path] : image_.files_of_runtimes) {
    if (subjects_.contains(runtime) && !subjects_.at(runtime).until) continue;
    notices.add(pid_, "no_probes", find_adapter(tracing_.adapters, runtime)->lacks_probes(path));
  }
  for (auto& [runtime, subject] : subjects_) subject.until = subject.until.value_or(until);
}

std::vector<Subject> Target::finish(Clock::time_point until) {
  close_image(until);
  std::vector<Subject> subjects;
  for (auto& [runtime, subject] : subjects_) subjects.push_back(std::move(subject));
  subjects_.clear();
  return subjects;
}

}  // namespace hookline
