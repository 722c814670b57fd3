#include "sources/uprobe/process_guard.h"

#include <algorithm>

#include "base/rights.h"
#include "binary/probe_file.h"
#include "kernel/debugger.h"
#include "processes/loader.h"
#include "sources/uprobe/movers/barings.h"

namespace hookline {
namespace {

// Programs move their code while they start, when they still have a single thread.
constexpr Nanoseconds longest_start_up = std::chrono::seconds{2};
constexpr Nanoseconds time_to_load_with_program = std::chrono::milliseconds{50};

// A file that cannot be read gets its notice when the scan comes to it.
Fd open_if_readable(MappedFiles& opener, const Mapping& mapping) {
  try {
    return opener.open(mapping).value_or(Fd{});
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

// Whether the program was executed under our eyes, within that time.
bool ProcessGuard::is_younger_than(Nanoseconds age) const {
  return process_.program().start == Program::Start::executed &&
         Clock::now() - process_.program().since < age;
}

void ProcessGuard::judge(const LoadedPlan& loaded, const Mapping& mapping) {
  if (loaded.mover.is_loader) program_.unguarded_loader = mapping;
  if (!loaded.mover.may_move_code) return;
  program_.has_mover = true;
  if (loaded.plan.runtimes.empty()) program_.has_moving_library = true;
}

// During an exec, the program shows in the mappings even before its loader does.
bool ProcessGuard::awaits_libraries(const LoadedPlan& loaded, Scan& scan) {
  if (scan.moment != Moment::running || program_.has_all_libraries ||
      !is_younger_than(longest_start_up) ||
      (!loaded.needs_loader && std::ranges::none_of(scan.mappings, may_be_loader)))
    return false;
  program_.has_all_libraries = has_all_libraries(process_.thread(), scan.opener, scan.mappings);
  return !program_.has_all_libraries;
}

// Returns false if the file has no mapping calls, or cannot be given a guard.
bool ProcessGuard::link_guard(const Fd& file, const LoadedPlan& loaded,
                              std::uint64_t inode_number) {
  kit_.guard->learn(inode_number, loaded.code);
  if (loaded.mover.mapping_calls.empty() || process_.thread() != process_.pid()) return false;
  const InodeId inode = kit_.programs.inode_of(file);
  if (guards_.contains(inode)) return true;
  std::vector<Fd> descriptors = kit_.guard->link(file, loaded.mover.mapping_calls, process_.pid());
  if (descriptors.empty()) return false;
  kit_.watchdog.watch(descriptors, {.pid = process_.pid(), .is_guard = true});
  guards_.try_emplace(inode, kit_.closer, std::move(descriptors), loaded.code);
  return true;
}

// Returns whether the C library has its guard.
bool ProcessGuard::guard_mapped_files(MappedFiles& opener, const std::vector<Mapping>& files) {
  bool is_guarded = false;
  for (const Mapping& mapping : files) {
    const Fd file = open_if_readable(opener, mapping);
    if (!file) continue;
    const auto loaded = kit_.catalog.plan_for(file, mapping.path);
    if (loaded->mover.is_loader) {
      kit_.guard->learn(mapping.file.inode, loaded->code);
    } else if (link_guard(file, *loaded, mapping.file.inode) &&
               (may_be_libc(mapping) || loaded->mover.is_static)) {
      is_guarded = true;
    }
  }
  return is_guarded;
}

bool ProcessGuard::guard_against_moves(Scan& scan) {
  if (is_bare()) return false;
  if (!program_.has_mover || guard_mapped_files(scan.opener, scan.files)) return true;
  // With no guard, all that can be done is to wait until the start-up is over.
  return scan.moment == Moment::named || scan.moment == Moment::found ||
         process_.program().start == Program::Start::forked ||
         Clock::now() - process_.program().since > longest_start_up;
}

// A guard needs the C library, which only the loader can find unless it is in this very file.
bool ProcessGuard::guard_before_exec(const Fd& executable, const LoadedPlan& loaded) {
  const std::uint64_t inode = version_of(executable).inode;
  kit_.guard->learn(inode, loaded.code);
  return !loaded.mover.may_move_code ||
         (loaded.mover.is_static && link_guard(executable, loaded, inode));
}

// For a library that is not among `files`.
void ProcessGuard::guard_against(const Fd& library, MappedFiles& opener,
                                 const std::vector<Mapping>& files) {
  const auto loaded = kit_.catalog.plan_for(library, read_link(library.path()).value_or(""));
  if (!loaded->mover.may_move_code) return;
  program_.has_mover = true;
  if (!is_bare()) guard_mapped_files(opener, files);
  link_guard(library, *loaded, version_of(library).inode);
}

void ProcessGuard::guard_loader(Scan& scan) {
  if (!program_.unguarded_loader) return;
  const Mapping loader = *program_.unguarded_loader;
  if (const Fd file = open_if_readable(scan.opener, loader))
    link_guard(file, *kit_.catalog.plan_for(file, loader.path), loader.file.inode);
  program_.unguarded_loader.reset();

  // It may have begun to load a mover since the scan. The call that maps the code can be past the
  // probe and still unfinished, so a library is known by its header, which is mapped first.
  for (const Mapping& mapping : read_mappings(process_.thread())) {
    if (mapping.offset != 0 || mapping.writable ||
        std::ranges::count(scan.files, mapping.file, &Mapping::file) != 0)
      continue;
    if (const Fd library = open_if_readable(scan.opener, mapping); library && is_elf(library))
      guard_against(library, scan.opener, scan.files);
  }
}

bool ProcessGuard::on_load(const Fd& library) {
  try {
    MappedFiles opener{process_.thread()};
    guard_against(library, opener, code_files(read_mappings(process_.thread())));
    return true;
  } catch (const Error& error) {
    process_.tell(Code::attach_failed, error.what());
    return false;
  }
}

void ProcessGuard::on_bared() {
  std::string text =
      "its probes were taken out for a while, because code in it that may move the program's "
      "could not be guarded in time, so its events of that time are missing";
  if (!has_capability(Capability::dac_override))
    text += "; grant CAP_DAC_OVERRIDE, or they come out too late to save another user's process";
  process_.tell(Code::interrupted, text);
  // Probes that came back at once could come in the middle of the move, too late for a guard.
  program_.bare_until = Clock::now() + longest_start_up;
  program_.barings.reset();
  for (const auto& [inode, link] : links_.by_file()) program_.interrupted.insert(inode);
  links_.stop_sharing();
  links_.close_own();
  drop_links();
  process_.on_change(Clock::now());
}

void ProcessGuard::on_code_moved(const std::string& path) {
  program_.has_moved_code = true;
  for (auto& [runtime, subject] : links_.subjects()) subject.runs_copied_code = true;
  process_.tell(Code::code_copied, describe_copied_code(path));
  // The next such process would meet a per-file link's breakpoints before it has a guard.
  links_.stop_sharing();
}

void ProcessGuard::check_for_copy(const MappedFileId& file, const SiteCode& code,
                                  const Scan& scan) {
  if (code.settle_replaced_sites(process_.thread(), code.place(file, scan.mappings)))
    on_code_moved(std::ranges::find(scan.mappings, file, &Mapping::file)->path);
}

void ProcessGuard::check_after_scan(const Scan& scan) {
  // A library that comes later, as by a Python import, is more likely an allocator than a mover.
  if (program_.has_moving_library && is_younger_than(time_to_load_with_program))
    links_.stop_sharing();
  // Another collector's guard may have bared the process, and so taken our breakpoints out too.
  const std::optional<char> barings =
      links_.by_file().empty() ? std::nullopt : read_barings(process_.thread(), scan.mappings);
  if (barings && std::exchange(program_.barings, barings).value_or(*barings) != *barings)
    on_bared();
}

// The kernel would take a debugger's breakpoint for its own. It would then hide it from the
// debugger, and leave the probe's semaphore alone, so that the probe might never be reached.
std::set<size_t> ProcessGuard::events_under_debugger(const LoadedPlan& loaded, const Mapping& file,
                                                     const Scan& scan) {
  std::set<size_t> events;
  if (!loaded.code || !has_debugger(process_.thread())) return events;
  const ProcessMemory memory{process_.thread()};
  for (const PlacedSite& site : loaded.code->place(file.file, scan.mappings)) {
    if (!site.number) continue;
    const PlannedSite& planned = loaded.plan.sites[*site.number];
    if (planned.description.action == HL_TELL ||
        !starts_with_breakpoint(memory.read(site.address, 4)))
      continue;
    events.insert(planned.event);
    process_.tell(
        Code::foreign_breakpoint,
        fmt::format("{} is not counted: a debugger has a breakpoint on its probe; delete that "
                    "breakpoint or detach the debugger, and start hookline again",
                    loaded.plan.events[planned.event].name));
  }
  return events;
}

void ProcessGuard::keep_links_for_debugger() const {
  if (links_.by_file().empty() || !has_debugger(process_.pid())) return;
  for (const auto& [inode, link] : links_.by_file()) link->keep_for_debugger(process_.pid());
  for (const auto& [inode, guard] : guards_)
    kit_.watchdog.keep_for_debugger(guard.descriptors(), process_.pid());
}

}  // namespace hookline
