// The part of Target that looks at what the process has mapped, and links it.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "session/bridges.h"
#include "session/earlier_pause.h"
#include "session/switches.h"
#include "session/target.h"
#include "sources/uprobe/links/placement.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds time_to_load = 200ms;
constexpr Nanoseconds longest_load = 1s;
constexpr Nanoseconds longest_look = 250ms;
constexpr Nanoseconds short_life = 1s;
constexpr size_t most_executables_remembered = 4096;

// Of sites, arguments and events together. It is a quarter of the smallest table.
constexpr size_t fair_share = HL_MAX_SITES / 4;

size_t share_of(const Plan& plan) {
  size_t share = plan.sites.size();
  for (const PlannedSite& site : plan.sites) share += site.arguments.size();
  return share;
}

// The kernel tells of a mapping before it is made, so the first looks may have come too early.
std::optional<Nanoseconds> time_since_change(const Image& image) {
  const Clock::time_point now = Clock::now();
  if (image.unseen_change) return now - *image.unseen_change;
  if (image.seen_change && now - *image.seen_change < longest_load) return now - *image.seen_change;
  return std::nullopt;
}

}  // namespace

void Target::note_plan(const LoadedPlan& loaded) {
  for (const Notice& notice : loaded.plan.notices)
    image_.notices.add({pid_, notice.code, notice.text});
  image_.missing_probes.add(loaded.plan.missing_probes);
}

void Target::note_shortage() {
  image_.notices.add(
      {pid_, Code::attach_failed,
       fmt::format("its events may be missing, because {}", ShortageWatch::problem)});
}

void Target::prepare_exec(const Fd& executable, const StartUp& start_up) {
  const auto loaded = tracing_.catalog.plan_for(executable, start_up.executable);
  const std::string& path = start_up.executable;
  image_.launch = launch_of(start_up, path, tracing_.settings.adapters);
  note_plan(*loaded);
  image_.missing_probes = {};  // its libraries may have them, and the exec notes this plan again
  try {
    // A guard needs the C library, which only the loader can find unless it is in this very file.
    tracing_.guard.learn(version_of(executable).inode, loaded->code);
    if (!loaded->plan.has_shared_pages &&
        (!loaded->mover.may_move_code ||
         (loaded->mover.is_static && link_guard(executable, *loaded))))
      link(executable, tracing_.programs.inode_of(executable), loaded);
  } catch (const Error& error) {
    throw Error{"cannot attach to {}: {}", path, error.what()};
  }
}

// A static executable never asks, and may be gone before the first look. Its file tells whether
// that matters.
void Target::examine_executable(const hl_exec& exec) {
  for (const std::string& path : {fmt::format("/proc/{}/exe", pid_), image_.name}) {
    const Fd file = open_regular(path);
    if (!file || version_of(file).inode != exec.inode) continue;
    const std::string real_path = read_link(file.path()).value_or(image_.name);
    const auto loaded = tracing_.catalog.plan_for(file, real_path);
    image_.accounted_for = !loaded->needs_loader;
    image_.could_wait = loaded->needs_loader;
    const std::string name{base_name(image_.name)};
    if (loaded->is_launcher && std::ranges::count(tracing_.settings.launchers, name) == 0)
      image_.name_as_launcher = name;
    note_plan(*loaded);
    if (std::ranges::any_of(links_, [&loaded](const auto& entry) {
          return entry.second->is_open() && &entry.second->plan() == loaded.get();
        })) {
      for (const std::string& runtime : loaded->plan.runtimes) {
        if (subjects_.contains(runtime)) subjects_.at(runtime).until.reset();
      }
    } else if (!loaded->plan.sites.empty()) {
      image_.linked_late[real_path] = exec.inode;
    }
    return;
  }
}

void Target::look(Moment moment) {
  const Nanoseconds work_before = thread_cpu_time();
  const ShortageWatch descriptors;
  image_.linked_at_last_look.clear();
  try {
    // The kernel drops a process from this set before its number can be reused.
    if (tracing_.programs.followed().contains(pid_)) look_at_files(moment);
  } catch (const Error& error) {
    if (moment == Moment::named) throw;
    image_.notices.add({pid_, Code::attach_failed, error.what()});
  }
  if (lane_contact_.has_library()) lane_contact_.find_lanes(thread_, image_.is_new);
  if (descriptors.saw_shortage()) {
    if (moment == Moment::named)
      throw Error{"cannot attach to process {}: {}", pid_, ShortageWatch::problem};
    note_shortage();
  }
  if (!image_.notices.empty() || !image_.files_of_runtimes.empty()) identify();

  const bool is_announced = tracing_.programs.announces_mappings();
  Pace next = pace_;
  if (image_.has_deferred_file && moment == Moment::held) next.expect_change(Clock::now());
  // A move that was under way as the guard came shows only in a later scan.
  if (image_.has_mover && (moment == Moment::named || moment == Moment::found))
    next.expect_change(Clock::now());
  next.looked(Clock::now(), is_announced ? thread_cpu_time() - work_before : 0ns,
              image_.has_deferred_file || image_.bare_until || descriptors.saw_shortage()
                  ? News::by_polling
              : image_.waits_for_us ? News::from_the_process
              : is_announced        ? News::from_the_kernel
                                    : News::by_polling,
              tracing_.agenda.size());
  set_pace(next);
}

void Target::look_at_files(Moment moment) {
  const Clock::time_point now = Clock::now();
  std::vector<Mapping> mappings = read_mappings(pid_);
  if (mappings.empty()) {
    const std::optional<int> thread = live_thread(pid_);
    if (!thread) return;
    if (*thread != thread_) on_thread_exit(thread_);
    thread_ = *thread;
    mappings = read_mappings(thread_);
  }
  if (!is_still_in_scope()) return;
  if (has_closed_link()) forget_closed_links();
  const std::vector<Mapping> files = code_files(mappings);
  std::set<MappedFileId> mapped;
  for (const Mapping& mapping : files) mapped.insert(mapping.file);
  // An inode number can come back as another file.
  std::erase_if(image_.handled,
                [&mapped](const auto& entry) { return !mapped.contains(entry.first); });
  image_.has_deferred_file = false;
  if (image_.bare_until < now) image_.bare_until.reset();
  const bool fully_loaded = moment != Moment::running || now - image_.since > time_to_load;

  MappedFiles opener{thread_};
  const Nanoseconds work_before = thread_cpu_time();
  const auto is_dealt_with = [&](const Mapping& mapping, Turn turn) {
    const bool has_time = moment == Moment::held || moment == Moment::named ||
                          thread_cpu_time() - work_before < longest_look;
    const ShortageWatch descriptors;
    if (has_time && look_at_file(opener, mapping, mappings, moment, turn) &&
        !descriptors.saw_shortage())
      return true;
    image_.handled.erase(mapping.file);
    return false;
  };
  std::vector<Mapping> postponed;
  for (const Mapping& mapping : files) {
    for (const Adapter& adapter : tracing_.settings.adapters) {
      if (fully_loaded && image_.tells_of_its_files && adapter.expects_probes_in(mapping.path))
        image_.files_of_runtimes[adapter.runtime] = mapping.path;
    }
    if (image_.handled.contains(mapping.file)) continue;
    // A process that waits for us may be about to ask for this very file.
    if (moment == Moment::running && image_.waits_for_us && !image_.leader_exited &&
        image_.glimpsed.insert(mapping.file).second) {
      continue;
    }
    if (!is_dealt_with(mapping, moment == Moment::held ? Turn::linking : Turn::judging))
      postponed.push_back(mapping);
  }
  for (const Mapping& mapping : postponed) {
    if (is_dealt_with(mapping, Turn::linking)) continue;
    image_.glimpsed.insert(mapping.file);
    image_.has_deferred_file = true;
  }
  std::erase_if(image_.glimpsed,
                [&mapped](const MappedFileId& id) { return !mapped.contains(id); });
  check_for_moved_code(mappings);
  check_for_baring_by_others(mappings);
  if (image_.has_deferred_file || image_.bare_until || mappings.empty()) return;
  check_breakpoints();
  // The audit library lets a process go on with its breakpoints if the collector is stopped.
  if (moment == Moment::running && fully_loaded && has_own_link()) guard_loader(opener, mappings);
  if (fully_loaded) release_unmapped_files();
  if (tracing_.programs.announces_mappings())
    image_.accounted_for = image_.accounted_for || fully_loaded;
  image_.last_look = now;
  image_.linked_before_the_news.clear();
  if (image_.unseen_change) image_.seen_change = std::exchange(image_.unseen_change, std::nullopt);
}

// Mappings that were read before this can be trusted. An exec shows in them, and in /proc/PID/exe,
// before the kernel drops the process.
bool Target::is_still_in_scope() {
  if (!tracing_.programs.followed().contains(pid_)) return false;
  const Scope& scope = tracing_.settings.scope;
  const std::uint64_t executable = scope.kind == HL_EXECUTABLE ? read_executable_inode(thread_) : 0;
  // A member stays one when its file is replaced.
  if (executable == 0 || executable == image_.executable_inode) return true;
  if (!may_run_executable(thread_, scope.path)) return false;
  if (image_.executable_inode == 0) image_.executable_inode = executable;
  return true;
}

// A span whose end fell into the gap would swallow those that follow it.
void Target::forget_closed_links() {
  std::erase_if(links_, [](const auto& entry) { return !entry.second->is_open(); });
  image_.handled.clear();
  for (const auto& [runtime, subject] : subjects_)
    tracing_.programs.counters().drop_open_spans(subject.id);
}

// Returns false if the file must wait for a later look.
bool Target::look_at_file(MappedFiles& opener, const Mapping& mapping,
                          const std::vector<Mapping>& mappings, Moment moment, Turn turn) {
  image_.handled.try_emplace(mapping.file);
  std::optional<Fd> file;
  try {
    file = opener.open(mapping);
  } catch (const Error& error) {
    image_.notices.add({pid_, Code::unreadable_file, error.what()});
    for (const Adapter& adapter : tracing_.settings.adapters)
      image_.has_unreadable_file =
          image_.has_unreadable_file || adapter.expects_probes_in(mapping.path);
    return true;
  }
  try {
    return file && (!*file || guard_and_link(*file, opener, mapping, mappings, moment, turn));
  } catch (const Error& error) {
    const std::string problem =
        fmt::format("cannot attach to {} in process {}: {}", mapping.path, pid_, error.what());
    if (moment == Moment::named) throw Error{"{}", problem};
    image_.notices.add({pid_, Code::attach_failed, problem});
    return true;
  }
}

// Returns false if the file must wait for a later look. Throws Error.
bool Target::guard_and_link(const Fd& file, MappedFiles& opener, const Mapping& mapping,
                            const std::vector<Mapping>& mappings, Moment moment, Turn turn) {
  const auto loaded = tracing_.catalog.plan_for(file, mapping.path);
  if (image_.tells_of_its_files) note_plan(*loaded);
  image_.has_mover = image_.has_mover || loaded->mover.may_move_code;
  if (loaded->mover.is_loader) image_.unguarded_loader = mapping;
  if (loaded->plan.runtimes.empty()) {
    image_.has_moving_library = image_.has_moving_library || loaded->mover.may_move_code;
    return !loaded->mover.may_move_code || !is_traced() ||
           guard_against_moves(opener, mappings, moment);
  }
  if (turn == Turn::judging || awaits_libraries(*loaded, opener, mappings, moment)) return false;
  if (loaded->plan.has_shared_pages &&
      !semaphores_are_unambiguous(loaded->plan, mapping.file, mappings))
    return false;
  const InodeId inode = tracing_.programs.inode_of(file);
  // Short processes must not make links faster than the kernel can close them.
  if (moment == Moment::running && tracing_.settings.scope.has_unnamed_members() &&
      Clock::now() - since_ < short_life && !tracing_.linker.links_per_file(*loaded, inode) &&
      tracing_.linker.is_behind()) {
    return false;
  }
  if (loaded->code) {
    tracing_.guard.learn(mapping.file.inode, loaded->code);
    if (!guard_against_moves(opener, mappings, moment)) return false;
    // Under `run`, the audit library holds the process at each load, so this can wait.
    if (moment != Moment::held && !image_.waits_for_us &&
        !tracing_.linker.links_per_file(*loaded, inode))
      guard_loader(opener, mappings);
  }
  HandledFile& handled = image_.handled.at(mapping.file) = {.linked = inode, .code = loaded->code};
  const bool is_linked = links_.contains(inode) || tracing_.linker.has_shared_link(inode);
  const bool counts_only_now =
      link(file, inode, loaded,
           is_linked ? std::set<size_t>{} : events_under_debugger(*loaded, mapping.file, mappings));
  for (auto& [runtime, subject] : subjects_) subject.last_linked = Clock::now();
  if (!image_.is_new && moment != Moment::held) read_earlier_state(file, mapping, loaded->plan);
  handled.breakpoint = breakpoint_to_check(file, *loaded, mapping);
  note_if_late(mapping, inode, counts_only_now, moment);
  return true;
}

// For a process that has run unwatched: what it did then can still affect the counts.
void Target::read_earlier_state(const Fd& file, const Mapping& mapping, const Plan& plan) {
  for (const EventRule& event : plan.events) {
    Subject& subject = subjects_.at(event.runtime);
    if (event.kind() == EventKind::method && event.bridged) {
      subject.bridge_state = find_bridge_state(file, mapping);
    } else if (event.kind() == EventKind::method) {
      subject.gap_state = find_earlier_gap(
          thread_, file, mapping, find_adapter(tracing_.settings.adapters, event.runtime), event);
    } else if (event.kind() == EventKind::gc_pause && !event.pause) {
      subject.cpu_time_at_link = process_cpu_time(pid_);
    }
  }
  const auto pause = std::ranges::find_if(
      plan.events, [](const EventRule& event) { return event.pause.has_value(); });
  if (pause != plan.events.end())
    subjects_.at(pause->runtime).pause_state = find_pause_under_way(thread_, file, mapping, *pause);
}

void Target::note_if_late(const Mapping& mapping, const InodeId& inode, bool counts_only_now,
                          Moment moment) {
  const bool is_late = counts_only_now || image_.linked_before_the_news.contains(inode);
  if (image_.interrupted.erase(inode) != 0 || !is_late || image_.leader_exited) return;
  (moment == Moment::running ? image_.linked_late : image_.linked_at_last_look)
      .emplace(mapping.path, mapping.file.inode);
  const auto delay = time_since_change(image_);
  if (delay && counts_only_now && moment == Moment::running) tracing_.hooks.attached(*delay);
}

// Returns whether events in the file went uncounted until now.
bool Target::link(const Fd& file, const InodeId& inode,
                  const std::shared_ptr<const LoadedPlan>& loaded,
                  std::set<size_t> events_left_out) {
  const Plan& plan = loaded->plan;
  LinkRequest request{file, inode, loaded, pid_, thread_, {}};
  // Other processes count on a per-file link.
  if (!tracing_.linker.links_per_file(*loaded, inode))
    request.events_left_out = std::move(events_left_out);
  for (const std::string& runtime : plan.runtimes) {
    const SubjectId id = subject_for(runtime).id;
    introduce(subjects_.at(runtime), loaded.get());
    request.owners[runtime] = tracing_.settings.kernel.per_file
                                  ? number_of_runtime(tracing_.settings.adapters, runtime)
                                  : id;
  }
  if (plan.sites.empty()) return false;

  const auto held = links_.find(inode);
  if (held != links_.end() && !held->second->fits(loaded->version)) held->second->close();
  const bool is_new = held == links_.end() || !held->second->is_open();
  if (is_new) {
    links_.erase(inode);
    if (tracing_.settings.kernel.for_metrics) require_fair_share(*loaded);
    if (thread_ != pid_ && !tracing_.linker.links_per_file(*loaded, inode) &&
        !Programs::can_link_by_thread()) {
      image_.leader_exited = true;
      return true;
    }
    links_.emplace(inode, tracing_.linker.link(request));
    if (links_.at(inode)->is_per_file()) {
      if (!sharer_) sharer_.emplace(tracing_.watchdog, pid_);
    } else if (tracing_.settings.scope.has_unnamed_members()) {
      if (tracing_.linked_executables.size() == most_executables_remembered)
        tracing_.linked_executables.clear();
      tracing_.linked_executables.insert(read_executable_inode(thread_));
      tracing_.linked_executables.erase(0);
    }
  }
  for (const EventRule& event : plan.events) {
    bool& is_alone = image_.is_bridged_alone.try_emplace(event.runtime, true).first->second;
    is_alone = is_alone && event.bridged;
  }
  if (plan.lane_offer) lane_contact_.note_library(file, inode, *loaded);
  for (size_t number = 0; number < loaded->events.size(); ++number) {
    const EventTicket& event = loaded->events[number];
    if (!request.events_left_out.contains(number))
      subjects_.at(event->key->runtime).events.emplace(static_cast<EventId>(event->first), event);
  }
  return is_new && links_.at(inode)->since() > image_.last_look;
}

void Target::require_fair_share(const LoadedPlan& loaded) const {
  size_t share = share_of(loaded.plan);
  for (const auto& [inode, link] : links_) share += share_of(link->plan().plan);
  for (const auto& [runtime, subject] : subjects_) share += subject.events.size();
  if (share > fair_share)
    throw Error{
        "it needs more than {} sites and arguments, the limit for one process; narrow --events",
        fair_share};
}

void Target::check_breakpoints() {
  if (std::ranges::any_of(links_, [](const auto& entry) { return entry.second->is_resting(); }))
    return;
  for (const auto& [id, file] : image_.handled) {
    if (!file.breakpoint || image_.leader_exited || image_.has_moved_code ||
        read_byte(thread_, file.breakpoint->address) != file.breakpoint->original)
      continue;
    image_.notices.add(
        {pid_, Code::attach_failed,
         fmt::format("{} is not counted: its overlay has copied it up since the process mapped it, "
                     "and no path leads to the original; restart the process",
                     file.breakpoint->path)});
  }
}

// For a report, a link of its own stays, so that a library that comes back counts at once.
void Target::release_unmapped_files() {
  std::erase_if(links_, [this](const auto& entry) {
    if (!entry.second->is_per_file() && !tracing_.settings.kernel.for_metrics) return false;
    return std::ranges::none_of(
        image_.handled, [&](const auto& file) { return file.second.linked == entry.first; });
  });
}

}  // namespace hookline
