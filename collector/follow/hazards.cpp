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
constexpr Nanoseconds time_to_load_with_program = std::chrono::milliseconds{50};

bool may_be_libc(const Mapping& mapping) {
  const std::string_view name = base_name(mapping.path);
  return mapping.executable &&
         (name.starts_with("libc.") || name.starts_with("libc-") || name.starts_with("ld-musl"));
}

}  // namespace

// The loader maps libc after what is preloaded, and after the program's other libraries. During an
// exec, the program shows even before the loader does.
bool Target::awaits_libraries(const LoadedPlan& loaded, const std::vector<Mapping>& mappings,
                              Moment moment) const {
  if (moment != Moment::running || !image_.is_new || image_.forked ||
      Clock::now() - image_.since > longest_start_up)
    return false;
  const auto is_loader = [](const Mapping& mapping) {
    return base_name(mapping.path).starts_with("ld-");
  };
  return (loaded.needs_loader || std::ranges::any_of(mappings, is_loader)) &&
         std::ranges::none_of(mappings, may_be_libc);
}

// Returns false if the file has no mapping calls, or cannot be given a guard. Throws Error.
bool Target::link_guard(const Fd& file, const LoadedPlan& loaded) {
  if (loaded.mover.mapping_calls.empty() || thread_ != pid_) return false;
  const InodeId inode = tracing_.programs.inode_of(file);
  if (guards_.contains(inode)) return true;
  std::vector<Fd> descriptors = tracing_.guard.link(file, loaded.mover.mapping_calls, pid_);
  if (descriptors.empty()) return false;
  tracing_.watchdog.watch(descriptors, {.pid = pid_, .is_guard = true});
  guards_.try_emplace(inode, tracing_.closer, std::move(descriptors));
  return true;
}

// Call it before that file is linked. Returns whether its code may be probed now. Throws Error.
bool Target::guard_against_moves(const Fd& file, const LoadedPlan& loaded, MappedFiles& opener,
                                 const std::vector<Mapping>& mappings, Moment moment) {
  if (!image_.has_mover) return true;
  if (link_guard(file, loaded) && loaded.mover.is_static) return true;
  const auto mapping = std::ranges::find_if(mappings, may_be_libc);
  const Fd libc = mapping == mappings.end() ? Fd{} : opener.open(*mapping).value_or(Fd{});
  if (libc && link_guard(libc, *tracing_.catalog.plan_for(libc, mapping->path))) return true;
  // With no guard, all that can be done is to wait until the start-up is over.
  return moment == Moment::named || moment == Moment::found || image_.forked ||
         Clock::now() - image_.since > longest_start_up;
}

void Target::on_code_moved(const std::string& path) {
  image_.has_moved_code = true;
  image_.notices.add({pid_, "code_copied", describe_copied_code(path)});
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
