// The part of Target that deals with others who touch the probed code: a process that moves it,
// and a debugger.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/rights.h"
#include "kernel/debugger.h"
#include "processes/loader.h"
#include "session/target.h"
#include "sources/uprobe/movers/barings.h"

namespace hookline {
namespace {

// Programs move their code while they start, when they still have a single thread.
constexpr Nanoseconds longest_start_up = std::chrono::seconds{2};
constexpr Nanoseconds time_to_load_with_program = std::chrono::milliseconds{50};

// A file that cannot be read gets its notice when its own turn comes.
Fd open_if_readable(MappedFiles& opener, const Mapping& mapping) {
  try {
    return opener.open(mapping).value_or(Fd{});
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

// Any library that is yet to come may be a mover. During an exec, the program shows even before its
// loader does. Throws Error.
bool Target::awaits_libraries(const LoadedPlan& loaded, MappedFiles& opener,
                              const std::vector<Mapping>& mappings, Moment moment) {
  if (moment != Moment::running || !image_.is_new || image_.forked || image_.has_all_libraries ||
      Clock::now() - image_.since > longest_start_up ||
      (!loaded.needs_loader && std::ranges::none_of(mappings, may_be_loader)))
    return false;
  image_.has_all_libraries = has_all_libraries(thread_, opener, mappings);
  return !image_.has_all_libraries;
}

// Returns false if the file has no mapping calls, or cannot be given a guard. Throws Error.
bool Target::link_guard(const Fd& file, const LoadedPlan& loaded) {
  if (loaded.mover.mapping_calls.empty() || thread_ != pid_) return false;
  const InodeId inode = tracing_.programs.inode_of(file);
  if (guards_.contains(inode)) return true;
  std::vector<Fd> descriptors = tracing_.guard.link(file, loaded.mover.mapping_calls, pid_);
  if (descriptors.empty()) return false;
  tracing_.watchdog.watch(descriptors, {.pid = pid_, .is_guard = true});
  guards_.try_emplace(inode, tracing_.closer, std::move(descriptors), loaded.code);
  return true;
}

// Call it before a file is linked. Returns whether code may be probed now. Throws Error.
bool Target::guard_against_moves(MappedFiles& opener, const std::vector<Mapping>& mappings,
                                 Moment moment) {
  if (image_.bare_until) return false;
  if (!image_.has_mover) return true;
  bool is_guarded = false;
  for (const Mapping& mapping : code_files(mappings)) {
    const Fd file = open_if_readable(opener, mapping);
    if (!file) continue;
    const auto loaded = tracing_.catalog.plan_for(file, mapping.path);
    tracing_.guard.learn(mapping.file.inode, loaded->code);
    if (loaded->mover.is_loader) continue;
    if (link_guard(file, *loaded) && (may_be_libc(mapping) || loaded->mover.is_static))
      is_guarded = true;
  }
  // With no guard, all that can be done is to wait until the start-up is over.
  return is_guarded || moment == Moment::named || moment == Moment::found || image_.forked ||
         Clock::now() - image_.since > longest_start_up;
}

// For a library that is not among `mappings`. Throws Error.
void Target::guard_against(const Fd& library, MappedFiles& opener,
                           const std::vector<Mapping>& mappings) {
  const auto loaded = tracing_.catalog.plan_for(library, read_link(library.path()).value_or(""));
  if (!loaded->mover.may_move_code) return;
  image_.has_mover = true;
  guard_against_moves(opener, mappings, Moment::running);
  tracing_.guard.learn(version_of(library).inode, loaded->code);
  link_guard(library, *loaded);
}

// From now on the process waits before it loads a mover. Throws Error.
void Target::guard_loader(MappedFiles& opener, const std::vector<Mapping>& mappings) {
  if (!image_.unguarded_loader) return;
  const Mapping loader = *image_.unguarded_loader;
  if (const Fd file = open_if_readable(opener, loader)) {
    const auto loaded = tracing_.catalog.plan_for(file, loader.path);
    tracing_.guard.learn(loader.file.inode, loaded->code);
    link_guard(file, *loaded);
  }
  image_.unguarded_loader.reset();
  // It may have loaded one since `mappings` were read.
  for (const Mapping& mapping : code_files(read_mappings(thread_))) {
    if (std::ranges::count(mappings, mapping.file, &Mapping::file) != 0) continue;
    if (const Fd library = open_if_readable(opener, mapping))
      guard_against(library, opener, mappings);
  }
}

bool Target::on_load(const Fd& library) {
  try {
    MappedFiles opener{thread_};
    guard_against(library, opener, read_mappings(thread_));
    return true;
  } catch (const Error& error) {
    image_.notices.add({pid_, Code::attach_failed, error.what()});
    return false;
  }
}

// A guard that came back at once could come in the middle of the move, too late for it.
void Target::on_bared() {
  std::string text =
      "its probes were taken out for a while, because code in it that may move the program's "
      "could not be guarded in time, so its events of that time are missing";
  if (!has_capability(Capability::dac_override))
    text += "; grant CAP_DAC_OVERRIDE, or they come out too late to save another user's process";
  image_.notices.add({pid_, Code::interrupted, text});
  image_.bare_until = Clock::now() + longest_start_up;
  image_.barings.reset();
  for (const auto& [inode, link] : links_) image_.interrupted.insert(inode);
  stop_sharing_links();
  drop_own_links();
  on_change(Clock::now());
}

void Target::check_for_baring_by_others(const std::vector<Mapping>& mappings) {
  const std::optional<char> now = is_traced() ? read_barings(thread_, mappings) : std::nullopt;
  if (now && std::exchange(image_.barings, now).value_or(*now) != *now) on_bared();
}

void Target::on_code_moved(const std::string& path) {
  image_.has_moved_code = true;
  image_.notices.add({pid_, Code::code_copied, describe_copied_code(path)});
  stop_sharing_links();
}

// The next such process would meet a per-file link's breakpoints before it has a guard.
void Target::stop_sharing_links() {
  for (const auto& [inode, link] : links_) tracing_.linker.stop_sharing(inode);
}

void Target::check_for_moved_code(const std::vector<Mapping>& mappings) {
  for (const auto& [id, file] : image_.handled) {
    if (file.code && file.code->settle_replaced_sites(thread_, file.code->place(id, mappings)))
      on_code_moved(std::ranges::find(mappings, id, &Mapping::file)->path);
  }
  // A library that Python imports later on, say, is more likely an allocator than a mover.
  if (image_.has_moving_library && image_.is_new && !image_.forked &&
      Clock::now() - image_.since < time_to_load_with_program)
    stop_sharing_links();
}

// The kernel would take such a breakpoint for its own. It would then hide it from the debugger, and
// leave the probe's semaphore alone, so that the probe might never be reached.
std::set<size_t> Target::events_under_debugger(const LoadedPlan& loaded, const MappedFileId& file,
                                               const std::vector<Mapping>& mappings) {
  std::set<size_t> events;
  if (!loaded.code || !has_debugger(thread_)) return events;
  const ProcessMemory memory{thread_};
  for (const PlacedSite& site : loaded.code->place(file, mappings)) {
    if (!site.number) continue;
    const PlannedSite& planned = loaded.plan.sites[*site.number];
    if (planned.description.action == HL_TELL ||
        !starts_with_breakpoint(memory.read(site.address, 4)))
      continue;
    events.insert(planned.event);
    image_.notices.add(
        {pid_, Code::foreign_breakpoint,
         fmt::format("{} is not counted: a debugger has a breakpoint on its probe; delete that "
                     "breakpoint or detach the debugger, and start hookline again",
                     loaded.plan.events[planned.event].name)});
  }
  return events;
}

void Target::keep_links_for_debugger() const {
  for (const auto& [inode, link] : links_) link->keep_for_debugger(pid_);
  for (const auto& [inode, guard] : guards_)
    tracing_.watchdog.keep_for_debugger(guard.descriptors(), pid_);
}

}  // namespace hookline
