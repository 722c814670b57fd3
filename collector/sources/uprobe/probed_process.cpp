#include "sources/uprobe/probed_process.h"

#include <algorithm>

#include "base/text.h"
#include "binary/elf_file.h"
#include "sources/uprobe/bridges.h"
#include "sources/uprobe/earlier_pause.h"
#include "sources/uprobe/switches.h"

namespace hookline {
namespace {

constexpr Nanoseconds longest_scan = std::chrono::milliseconds{250};
constexpr Nanoseconds short_life = std::chrono::seconds{1};

}  // namespace

void ProbedProcess::inherit(const ProbedProcess& parent, bool shares_memory) {
  links_.inherit(parent.links_);
  guard_.inherit(parent.guard_);
  if (kit_.stacks) kit_.stacks->on_fork(process_.pid(), parent.process_.pid());
  program_.borrows_memory = shares_memory;
  if (shares_memory) program_.handled = parent.program_.handled;
}

void ProbedProcess::note_plan(const LoadedPlan& loaded) {
  for (const Notice& notice : loaded.plan.notices) process_.tell_of_file(notice);
  program_.missing_probes.add(loaded.plan.missing_probes);
  std::vector<Process::Standing> missing;
  for (Notice& notice : program_.missing_probes.notices(0))
    missing.push_back({std::move(notice.text)});
  process_.set_standing(Code::missing_probe, std::move(missing));
}

// The probes that it lacks are not told of here, since its libraries may have them.
void ProbedProcess::prepare_exec(const Fd& executable, const std::string& path) {
  const auto loaded = kit_.catalog.plan_for(executable, path);
  for (const Notice& notice : loaded->plan.notices) process_.tell_of_file(notice);
  try {
    if (loaded->plan.has_shared_pages || !guard_.guard_before_exec(executable, *loaded)) return;
    const InodeId inode = kit_.programs.inode_of(executable);
    if (links_.link(executable, inode, loaded) != nullptr)
      on_link_(process_, executable, inode, *loaded);
  } catch (const Error& error) {
    throw Error{"cannot attach to {}: {}", path, error.what()};
  }
}

void ProbedProcess::on_exec(const ProcessEvent& exec) {
  if (exec.leader_replaced) {
    links_.close_own();
    guard_.drop_links();
  }
  program_ = {};
  if (kit_.stacks) kit_.stacks->on_mappings(process_.pid(), {}, exec.time, NewCode::has_not_run);
  links_.on_exec();
  guard_.on_exec();
  if (kit_.settings.scope.kind == HL_DESCENDANTS) examine_executable(exec);
}

// A static executable never waits for us, and may be gone before the first scan. Its file tells
// whether that matters.
void ProbedProcess::examine_executable(const ProcessEvent& exec) {
  for (const std::string& path : {fmt::format("/proc/{}/exe", exec.pid), exec.path}) {
    const Fd file = open_regular(path);
    if (!file || version_of(file).inode != exec.inode) continue;
    const std::string real_path = read_link(file.path()).value_or(exec.path);
    const auto loaded = kit_.catalog.plan_for(file, real_path);
    const std::string name{base_name(exec.path)};
    const bool is_launcher =
        loaded->is_launcher && std::ranges::count(kit_.settings.launchers, name) == 0;
    process_.coverage().on_executable(loaded->needs_loader,
                                      is_launcher ? std::optional{name} : std::nullopt);
    note_plan(*loaded);
    for (const auto& [runtime, why] : loaded->plan.why_no_functions)
      process_.set_standing(
          Code::no_probes,
          {{find_adapter(kit_.settings.adapters, runtime)->lacks_probes(real_path, why), runtime}});
    if (std::ranges::any_of(links_.by_file(), [&loaded](const auto& held) {
          return held.second->is_open() && &held.second->plan() == loaded.get();
        })) {
      for (const std::string& runtime : loaded->plan.runtimes) process_.resume_entry(runtime);
    } else if (!loaded->plan.sites.empty()) {
      process_.coverage().on_unattached(real_path, exec.inode);
    }
    return;
  }
}

void ProbedProcess::on_thread_exit() {
  if (!Programs::can_link_by_thread()) return;
  links_.close_own();
  guard_.drop_links();
  process_.on_change(Clock::now());
}

void ProbedProcess::on_scan(Scan& scan) {
  if (links_.has_closed_link()) {
    links_.forget_closed();
    program_.handled.clear();
  }
  // An inode number can come back as another file.
  std::set<MappedFileId> mapped;
  for (const Mapping& mapping : scan.files) mapped.insert(mapping.file);
  std::erase_if(program_.handled,
                [&mapped](const auto& file) { return !mapped.contains(file.first); });
  std::erase_if(program_.glimpsed,
                [&mapped](const MappedFileId& id) { return !mapped.contains(id); });

  if (kit_.stacks && !scan.mappings.empty())
    kit_.stacks->on_mappings(
        process_.pid(), scan.mappings, Clock::now(),
        scan.moment == Moment::held ? NewCode::has_not_run : NewCode::may_have_run);
  take_new_files(scan);
  note_runtime_files(scan);
  for (const auto& [id, file] : program_.handled) {
    if (file.code) guard_.check_for_copy(id, *file.code, scan);
  }
  guard_.check_after_scan(scan);

  ScanOutcome& outcome = scan.outcome;
  // A move that was under way as the guard came shows only in a later scan.
  if (guard_.has_mover() && (scan.moment == Moment::named || scan.moment == Moment::found))
    outcome.expects_change = true;
  if (guard_.is_bare()) outcome.needs_polling = true;
  if (guard_.is_bare() || outcome.has_deferred_file) outcome.is_whole = false;
  if (!outcome.is_whole) return;

  check_breakpoints();
  if (!scan.is_fully_loaded) return;
  // The audit library lets a process go on with its breakpoints if the collector is stopped.
  if (scan.moment == Moment::running && process_.probes() == Probes::own) guard_.guard_loader(scan);
  std::set<InodeId> linked;
  for (const auto& [id, file] : program_.handled) {
    if (file.linked) linked.insert(*file.linked);
  }
  links_.release_all_but(linked);
}

void ProbedProcess::note_runtime_files(const Scan& scan) {
  if (!scan.is_fully_loaded || scan.outcome.has_deferred_file || program_.borrows_memory) return;
  std::vector<Process::Standing> lacking;
  for (const Adapter& adapter : kit_.settings.adapters) {
    for (const Mapping& mapping : scan.files) {
      if (adapter.expects_probes_in(mapping.path))
        program_.runtime_files[adapter.runtime] = mapping.path;
    }
    const auto file = program_.runtime_files.find(adapter.runtime);
    const auto analysed = program_.why_no_functions.find(adapter.runtime);
    if (analysed != program_.why_no_functions.end()) {
      lacking.push_back({analysed->second, adapter.runtime});
    } else if (file != program_.runtime_files.end() && !program_.has_unreadable_runtime) {
      lacking.push_back({adapter.lacks_probes(file->second), adapter.runtime});
    }
  }
  process_.set_standing(Code::no_probes, std::move(lacking));
}

void ProbedProcess::take_new_files(Scan& scan) {
  Nanoseconds work_before = thread_cpu_time();
  const auto is_taken = [&](const Mapping& mapping, Turn turn) {
    const bool has_time = scan.moment == Moment::held || scan.moment == Moment::named ||
                          thread_cpu_time() - work_before < longest_scan;
    const ShortageWatch descriptors;
    if (has_time && take_file(mapping, scan, turn) && !descriptors.saw_shortage()) return true;
    program_.handled.erase(mapping.file);
    return false;
  };
  // A process that waits for us may be about to ask for a file that this scan sees first.
  const bool may_ask = scan.moment == Moment::running && process_.coverage().is_held() &&
                       !process_.coverage().has_leader_exited();
  std::vector<Mapping> postponed;
  for (const Mapping& mapping : scan.files) {
    if (program_.handled.contains(mapping.file) ||
        (may_ask && program_.glimpsed.insert(mapping.file).second))
      continue;
    if (!is_taken(mapping, scan.moment == Moment::held ? Turn::linking : Turn::judging))
      postponed.push_back(mapping);
  }
  // The first analysis of a large runtime can use up the time for judging.
  work_before = thread_cpu_time();
  for (const Mapping& mapping : postponed) {
    if (is_taken(mapping, Turn::linking)) continue;
    program_.glimpsed.insert(mapping.file);
    scan.outcome.has_deferred_file = true;
  }
}

// Returns false if the file must wait for a later turn or scan.
bool ProbedProcess::take_file(const Mapping& mapping, Scan& scan, Turn turn) {
  program_.handled.try_emplace(mapping.file);
  std::optional<Fd> file;
  try {
    file = scan.opener.open(mapping);
  } catch (const Error& error) {
    process_.tell(Code::unreadable_file, error.what());
    if (std::ranges::any_of(kit_.settings.adapters, [&](const Adapter& adapter) {
          return adapter.expects_probes_in(mapping.path);
        }))
      program_.has_unreadable_runtime = true;
    return true;
  }
  if (!file || !*file) return file.has_value();
  if (kit_.stacks) kit_.stacks->on_file(process_.pid(), *file, mapping, scan.mappings);

  try {
    const auto loaded = kit_.catalog.plan_for(*file, mapping.path);
    if (!program_.borrows_memory) note_plan(*loaded);
    for (const auto& [runtime, why] : loaded->plan.why_no_functions)
      program_.why_no_functions[runtime] =
          find_adapter(kit_.settings.adapters, runtime)->lacks_probes(mapping.path, why);
    guard_.judge(*loaded, mapping);
    if (loaded->plan.runtimes.empty())
      return !loaded->mover.may_move_code || process_.probes() == Probes::none ||
             guard_.guard_against_moves(scan);
    if (turn == Turn::judging || guard_.awaits_libraries(*loaded, scan)) return false;
    const InodeId inode = kit_.programs.inode_of(*file);
    if (!may_link_now(*loaded, inode, mapping, scan)) return false;
    link(*file, inode, loaded, mapping, scan);
  } catch (const Error& error) {
    const std::string problem = fmt::format("cannot attach to {} in process {}: {}", mapping.path,
                                            process_.pid(), error.what());
    if (scan.moment == Moment::named) throw Error{"{}", problem};
    process_.tell(Code::attach_failed, problem);
  }
  return true;
}

// Puts the guards in place, if the file needs any. Throws Error.
bool ProbedProcess::may_link_now(const LoadedPlan& loaded, const InodeId& inode,
                                 const Mapping& mapping, Scan& scan) {
  if (loaded.plan.has_shared_pages &&
      !semaphores_are_unambiguous(loaded.plan, mapping.file, scan.mappings))
    return false;
  const bool needs_own_link = !kit_.linker.links_per_file(loaded, inode);
  // Short processes must not make links faster than the kernel can close them.
  if (needs_own_link && scan.moment == Moment::running &&
      kit_.settings.scope.has_unnamed_members() && Clock::now() - process_.since() < short_life &&
      kit_.linker.is_behind())
    return false;
  if (!loaded.code) return true;
  kit_.guard->learn(mapping.file.inode, loaded.code);
  if (!guard_.guard_against_moves(scan)) return false;
  // Under `run`, the audit library holds the process at each load, so its loader's guard can wait.
  if (needs_own_link && scan.moment != Moment::held && !process_.coverage().is_held())
    guard_.guard_loader(scan);
  return true;
}

// Throws Error.
void ProbedProcess::link(const Fd& file, const InodeId& inode,
                         const std::shared_ptr<const LoadedPlan>& loaded, const Mapping& mapping,
                         const Scan& scan) {
  HandledFile& handled =
      program_.handled.at(mapping.file) = {.linked = inode, .code = loaded->code};
  const bool had_link = links_.by_file().contains(inode);
  // Our own breakpoints would pass for a debugger's.
  const bool is_linked = had_link || kit_.linker.has_shared_link(inode);
  if (!is_linked && scan.moment != Moment::held && loaded->plan.has_stack_switches())
    kit_.programs.counters().forget_coroutines({process_.pid()});
  const Link* const made = links_.link(
      file, inode, loaded,
      is_linked ? std::set<size_t>{} : guard_.events_under_debugger(*loaded, mapping, scan));
  watch_counters(file, inode, mapping, loaded->plan);
  for (auto& [runtime, subject] : links_.subjects()) subject.last_linked = Clock::now();
  if (process_.program().start == Program::Start::found && scan.moment != Moment::held)
    read_earlier_state(file, mapping, loaded->plan);
  handled.breakpoint = breakpoint_to_check(file, *loaded, mapping);
  if (made == nullptr) return;

  on_link_(process_, file, inode, *loaded);
  const auto delay =
      process_.coverage().on_attached({mapping.path, mapping.file.inode, made->since()},
                                      scan.moment, guard_.take_interruption(inode));
  if (delay && !had_link) kit_.context.hooks.attached(*delay);
}

// A counter that is watched already goes on, so that it shows what a gap in the links has cost.
void ProbedProcess::watch_counters(const Fd& file, const InodeId& inode, const Mapping& mapping,
                                   const Plan& plan) {
  if (plan.runtime_of_code.empty()) return;
  Subject& subject = links_.subjects().at(plan.runtime_of_code);
  subject.runtime_version = plan.runtime_version;
  const auto shift = Segments{ElfFile{file, mapping.path}}.shift_in(mapping);
  if (plan.counters.empty() || !shift) return;
  const auto memory = std::make_shared<const ProcessMemory>(process_.thread());
  for (const OwnCounter& counter : plan.counters) {
    auto check = std::ranges::find_if(subject.checks, [&](const CounterCheck& each) {
      return each.file == inode && each.watch.counter().events == counter.events;
    });
    if (check == subject.checks.end())
      check = subject.checks.insert(check, {CounterWatch{counter}, inode});
    check->watch.poll();
    check->watch.open(memory, *shift);
  }
}

// For a process that has run unwatched: what it did then can still affect the counts.
void ProbedProcess::read_earlier_state(const Fd& file, const Mapping& mapping, const Plan& plan) {
  const int thread = process_.thread();
  for (const EventRule& event : plan.events) {
    Subject& subject = links_.subjects().at(event.runtime);
    if (event.kind() == EventKind::method && event.bridged) {
      subject.bridge_state = find_bridge_state(file, mapping);
    } else if (event.kind() == EventKind::method) {
      subject.gap_state = find_earlier_gap(
          thread, file, mapping, find_adapter(kit_.settings.adapters, event.runtime), event);
    } else if (event.kind() == EventKind::gc_pause && !event.pause) {
      subject.cpu_time_at_link = process_cpu_time(process_.pid());
    }
  }
  const auto pause = std::ranges::find_if(
      plan.events, [](const EventRule& event) { return event.pause.has_value(); });
  if (pause != plan.events.end())
    links_.subjects().at(pause->runtime).pause_state =
        find_pause_under_way(thread, file, mapping, *pause);
}

void ProbedProcess::check_breakpoints() {
  if (process_.coverage().has_leader_exited() || guard_.has_moved_code() ||
      std::ranges::any_of(links_.by_file(),
                          [](const auto& held) { return held.second->is_suspended(); }))
    return;
  for (const auto& [id, file] : program_.handled) {
    if (!file.breakpoint ||
        read_byte(process_.thread(), file.breakpoint->address) != file.breakpoint->original)
      continue;
    process_.tell(
        Code::attach_failed,
        fmt::format("{} is not counted: its overlay has copied it up since the process mapped it, "
                    "and no path leads to the original; restart the process",
                    file.breakpoint->path));
  }
}

}  // namespace hookline
