// The part of Target that deals with others who touch the probed code: a process that moves it,
// and a debugger.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "follow/target.h"
#include "kernel/debugger.h"

namespace hookline {
namespace {

// Programs move their code while they start, when they still have a single thread.
constexpr Nanoseconds longest_start_up = std::chrono::seconds{2};

bool may_be_libc(const Mapping& mapping) {
  const std::string_view name = base_name(mapping.path);
  return mapping.executable &&
         (name.starts_with("libc.") || name.starts_with("libc-") || name.starts_with("ld-musl"));
}

}  // namespace

// Returns false if the file has no C library in it, or cannot be given a guard. Throws Error.
bool Target::link_guard(const Fd& file, const LoadedPlan& loaded) {
  if (loaded.mapping_calls.empty() || thread_ != pid_) return false;
  const InodeId inode = tracing_.programs.inode_of(file);
  if (guards_.contains(inode)) return true;
  std::vector<Fd> descriptors = tracing_.guard.link(file, loaded.mapping_calls, pid_);
  if (descriptors.empty()) return false;
  tracing_.watchdog.watch(descriptors, {.pid = pid_, .is_guard = true});
  guards_.try_emplace(inode, tracing_.closer, std::move(descriptors));
  return true;
}

// Returns whether the process's code may be probed now. Throws Error.
bool Target::guard_against_moves(MappedFiles& opener, const std::vector<Mapping>& mappings,
                                 Moment moment) {
  const auto libc = std::ranges::find_if(mappings, may_be_libc);
  const Fd file = libc == mappings.end() ? Fd{} : opener.open(*libc).value_or(Fd{});
  if (file && link_guard(file, *tracing_.catalog.plan_for(file, libc->path))) return true;
  // With no guard, all that can be done is to wait until the start-up is over.
  return moment == Moment::named || moment == Moment::found || image_.forked ||
         Clock::now() - image_.since > longest_start_up;
}

void Target::on_code_moved(const std::string& path) {
  image_.has_moved_code = true;
  image_.notices.add(
      {pid_, "code_copied",
       fmt::format("it runs a copy of the code in {}, and the kernel cannot probe a copy, so the "
                   "events there are not counted; programs do this to use huge pages, as PHP does "
                   "unless opcache.huge_code_pages is 0",
                   path)});
}

void Target::check_for_moved_code(const std::vector<Mapping>& mappings) {
  for (const auto& [id, file] : image_.handled) {
    if (file.code && file.code->settle_replaced_sites(thread_, file.code->place(id, mappings)))
      on_code_moved(std::ranges::find(mappings, id, &Mapping::file)->path);
  }
}

// The kernel would take such a breakpoint for its own. It would then hide it from the debugger, and
// leave the probe's semaphore alone, so that the probe might never be reached.
std::set<size_t> Target::events_under_debugger(const LoadedPlan& loaded, const MappedFileId& file,
                                               const std::vector<Mapping>& mappings) {
  std::set<size_t> events;
  if (!loaded.code || !has_debugger(thread_)) return events;
  const ProcessMemory memory{thread_};
  for (const PlacedSite& site : loaded.code->place(file, mappings)) {
    if (site.number >= loaded.plan.sites.size()) continue;  // the offer of a lane
    const PlannedSite& planned = loaded.plan.sites[site.number];
    if (planned.description.action == HL_TELL ||
        !starts_with_breakpoint(memory.read(site.address, 4)))
      continue;
    events.insert(planned.event);
    image_.notices.add(
        {pid_, "foreign_breakpoint",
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
