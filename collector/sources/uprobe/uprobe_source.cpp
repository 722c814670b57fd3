#include "sources/uprobe/uprobe_source.h"

#include <algorithm>
#include <thread>

#include "sources/uprobe/bridges.h"
#include "sources/uprobe/counter_check.h"
#include "sources/uprobe/earlier_pause.h"
#include "sources/uprobe/stacks/stack_notices.h"
#include "sources/uprobe/stream/stream.h"
#include "sources/uprobe/switches.h"
#include "sources/uprobe/tally.h"

namespace hookline {
namespace {

// A bridge checks for a tracer every 20 ms, and then needs its runtime's lock to turn calls on.
constexpr Nanoseconds time_for_bridge = std::chrono::milliseconds{500};

void for_each_check(std::map<int, ProcessLinks>& processes, void (*visit)(CounterCheck&)) {
  for (auto& [pid, links] : processes) {
    for (auto& [runtime, subject] : links.subjects()) std::ranges::for_each(subject.checks, visit);
  }
}

std::optional<EventId> stall_event_of(const Subject& subject) {
  for (const auto& [id, event] : subject.events) {
    if (event->key->kind() == EventKind::loop_stall && event->key->duration_argument) return id;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> turn_of(const Subject& subject, const Counters::FirstNotes& notes) {
  const auto note = notes.find({subject.id, stall_event_of(subject).value_or(0)});
  return note == notes.end() ? std::nullopt : std::optional{note->second};
}

void end_in_stream(EntryReading& reading, SubjectId subject, hl_gap last_gap,
                   const SourceContext& context) {
  last_gap.subject = subject;
  if (last_gap.events != 0) context.hooks.stream->add_gap(last_gap);
  if (std::ranges::any_of(reading.probed,
                          [](const auto& event) { return event.second->for_timeline; }))
    reading.seen.timeline_subject = subject;
  // Nobody asked for this timeline, so its gaps are no loss to the report.
  if (context.settings.selection.timeline == TimelineUse::outside_the_lane)
    reading.seen.report.lost.ring_full = 0;
}

// Names what the kernel lacks, where that may have cost this process events.
void explain_kernel_limits(Observation& seen, const KernelFeatures& features, hl_scope_kind scope) {
  const bool was_late =
      std::ranges::count(seen.notices, NoticeCode{Code::late_attach}, &Notice::code) != 0;
  const auto tell = [&seen](const char* text) {
    seen.notices.push_back({seen.report.pid, Code::kernel_limit, text});
  };
  if (!features.probes_may_sleep && seen.report.lost.unreadable_string != 0)
    tell(without_sleeping_probes);
  if (!features.announces_mappings && was_late) tell(without_announced_mappings);
  if (!features.finds_inodes && was_late && scope == HL_NAMESPACE) tell(without_inodes);
}

}  // namespace

UprobeSource::UprobeSource(const SourceContext& context) : kit_{context} {
  if (const std::optional<Budget> budget = context.settings.budget)
    governor_.emplace(*budget, context, kit_.catalog, kit_.linker, kit_.closer, links_);
  if (kit_.stacks && context.hooks.stream != nullptr)
    context.hooks.stream->name_stacks_with(
        [book = kit_.stacks](std::uint32_t stack) { return book->frames_of(stack); });
}

UprobeSource::~UprobeSource() {
  keep_links_for_debuggers();
  // The guard's sibling goes on using it for as long as the watchdog has links.
  if (kit_.watchdog.lives_on()) static_cast<void>(kit_.guard.release());
}

ProcessGuard* UprobeSource::guard_of(int pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second.guard();
}

void UprobeSource::on_begin(Process& process, const ProcessEvent* fork) {
  ProcessLinks& links = links_.try_emplace(process.pid(), kit_, process).first->second;
  ProbedProcess& probed =
      processes_.try_emplace(process.pid(), kit_, links, on_link_).first->second;
  if (fork != nullptr) probed.inherit(processes_.at(fork->parent), fork->shares_memory);
}

void UprobeSource::on_event(Process& process, const ProcessEvent& event) {
  using enum ProcessEvent::Kind;
  const int pid = process.pid();
  if (event.kind == executed) processes_.at(pid).on_exec(event);
  if (event.kind == thread_exited) processes_.at(pid).on_thread_exit();
  if (event.kind == forked && governor_) governor_->on_uncounted_fork(pid);
  if (event.kind == first_hit)
    links_.at(pid).on_first_hit(runtime_numbered(kit_.settings.adapters, event.runtime),
                                event.subject);
}

// The kernel gives each runtime of a process one subject.
bool UprobeSource::is_of_successor(const ProcessEvent& first_hit) const {
  const auto links = links_.find(first_hit.pid);
  const Subject* subject =
      links == links_.end()
          ? nullptr
          : links->second.find_subject(runtime_numbered(kit_.settings.adapters, first_hit.runtime));
  return subject != nullptr && subject->id != 0 && subject->id != first_hit.subject;
}

void UprobeSource::on_end(Process& process, Clock::time_point until) {
  ProcessLinks& links = links_.at(process.pid());
  if (governor_) governor_->on_end(links, until);
  for (auto& [runtime, subject] : links.subjects()) {
    for (CounterCheck& check : subject.checks) check.watch.close();
    if (subject.loop.was_busy())
      subject.loop.look_at_end(turn_of(subject, kit_.programs.counters().notes_of_first_threads()));
    ended_.emplace(subject.entry->order, subject).first->second.entry = nullptr;
  }
}

void UprobeSource::on_gone(int pid) {
  processes_.erase(pid);
  links_.erase(pid);
  kit_.with_loops.erase(pid);
  if (kit_.stacks) kit_.stacks->on_gone(pid);
}

void UprobeSource::on_scan(Process& process, Scan& scan) {
  processes_.at(process.pid()).on_scan(scan);
  if (scan.moment != Moment::named && scan.moment != Moment::found) return;
  // The first scans of a large scope take long, and the processes that have probes cannot wait.
  after_events();
  catch_up();
}

void UprobeSource::before_events() {
  kit_.watchdog.beat();
  if (kit_.watchdog.take_revocations()) take_revocations();
  if (kit_.linker.close_rewritten()) {
    for (auto& [pid, links] : links_) {
      if (!links.has_closed_link()) continue;
      links.note_gap();
      links.process().on_change(Clock::now());
    }
  }
  // The guard lists a move before its process goes on, so this is in time for any exit in the
  // batch.
  for (const MoveGuard::Move& move : kit_.guard->take_moves()) {
    if (ProcessGuard* guard = guard_of(move.pid)) guard->on_code_moved(move.path);
  }
  for (const int pid : kit_.guard->take_bared()) {
    if (ProcessGuard* guard = guard_of(pid)) guard->on_bared();
  }
}

void UprobeSource::after_events() {
  kit_.guard->visit_loads([this](int pid, const Fd& library) {
    ProcessGuard* guard = guard_of(pid);
    return guard != nullptr && guard->on_load(library);
  });
}

// The watchdog has taken links out while the collector was stopped or stalled.
void UprobeSource::take_revocations() {
  std::set<const Link*> closed;
  for (const auto& [pid, links] : links_) {
    for (const auto& [inode, link] : links.by_file()) {
      const auto revoked = link->revoked_parts();
      if (revoked.empty()) continue;
      if (governor_ && !revoked.contains(std::nullopt)) {
        for (const auto& [event, since] : revoked) governor_->suspend(link, event.value(), since);
      } else {
        closed.insert(link.get());
        link->close();
      }
    }
  }
  for (auto& [pid, links] : links_) {
    if (std::ranges::none_of(links.by_file(), [&closed](const auto& held) {
          return closed.contains(held.second.get());
        }))
      continue;
    links.note_gap();
    links.process().tell(Code::interrupted,
                         "its probes were taken out while hookline was stopped or stalled, so its "
                         "events of that time are missing");
    links.process().on_change(Clock::now());
  }
}

void UprobeSource::prepare_exec(Process& process, const Fd& file, const std::string& path) {
  processes_.at(process.pid()).prepare_exec(file, path);
}

void UprobeSource::settle() {
  const auto awaits_bridge = [](auto& links) {
    return std::ranges::any_of(links.second.subjects(), [](const auto& subject) {
      return has_sleeping_bridge(subject.second);
    });
  };
  const Clock::time_point until = Clock::now() + time_for_bridge;
  while (std::ranges::any_of(links_, awaits_bridge) && Clock::now() < until) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
    kit_.context.tracker.take_events();
  }
  for (auto& links : links_) {
    if (awaits_bridge(links)) tell_of_sleeping_bridge(links.second.process());
  }
}

void UprobeSource::start(Clock::time_point time) {
  if (governor_) governor_->start(time);
  kit_.programs.set_counting(true);
  is_counting_ = true;
  for_each_check(links_, [](CounterCheck& check) { check.watch.restart(); });
  look_at_loops_twice();
}

// Returns whether any is busy.
bool UprobeSource::look_at_loops() {
  std::optional<Counters::FirstNotes> notes;
  bool is_any_busy = false;
  for (const int pid : kit_.with_loops) {
    ProcessLinks& links = links_.at(pid);
    for (auto& [runtime, subject] : links.subjects()) {
      if (!is_counting_ || !stall_event_of(subject)) continue;
      if (!notes) notes = kit_.programs.counters().notes_of_first_threads();
      const std::optional<std::uint64_t> turn = turn_of(subject, *notes);
      // A new program has no turns while its main script runs.
      const bool has_turns = turn || links.process().program().start == Program::Start::found;
      const bool is_watched = std::ranges::none_of(
          links.by_file(), [](const auto& held) { return held.second->is_suspended(); });
      subject.loop.look(turn, has_turns && is_watched && is_outside_wait(pid), Clock::now());
      is_any_busy = is_any_busy || subject.loop.was_busy();
    }
  }
  return is_any_busy;
}

void UprobeSource::look_at_loops_twice() {
  if (!look_at_loops()) return;
  std::this_thread::sleep_for(shortest_stall);
  look_at_loops();
}

void UprobeSource::stop_counting() {
  look_at_loops_twice();
  poll_counters();
  is_counting_ = false;
  kit_.programs.set_counting(false);
}

void UprobeSource::poll_counters() {
  constexpr int rest_for_work = 2000;
  if (!is_counting_) return;
  const Nanoseconds work_before = thread_cpu_time();
  for_each_check(links_, [](CounterCheck& check) { check.watch.poll(); });
  next_poll_ = Clock::now() + rest_for_work * (thread_cpu_time() - work_before);
}

// A process's own links are made again without them. A per-file link serves others too.
void UprobeSource::take_out_wrong_probes() {
  std::set<SubjectId> due;
  for (auto& [pid, links] : links_) {
    for (const auto& [runtime, subject] : links.subjects()) {
      if (awaits_verdict(subject)) due.insert(subject.id);
    }
  }
  if (due.empty()) return;
  Counters::BySubject counts = kit_.programs.counters().read(due);
  for (auto& [pid, links] : links_) {
    for (auto& [runtime, subject] : links.subjects()) {
      // A program that runs a copy of its code has no probe left to take out.
      if (!due.contains(subject.id) || !judge_probes(subject, counts[subject.id]) ||
          links.process().probes() != Probes::own || subject.runs_copied_code)
        continue;
      links.close_own();
      links.process().tell(Code::interrupted,
                           "its probes were out for a moment, while wrong ones were removed");
      links.process().on_change(Clock::now());
    }
  }
}

std::vector<int> UprobeSource::descriptors() const {
  std::vector<int> all{kit_.linker.descriptor(), kit_.guard->descriptor()};
  if (governor_) all.push_back(governor_->descriptor());
  return all;
}

Clock::time_point UprobeSource::next_deadline() const {
  return governor_ ? governor_->next_deadline() : Clock::time_point::max();
}

void UprobeSource::catch_up() {
  if (governor_) governor_->catch_up();
}

void UprobeSource::keep_house() {
  if (Clock::now() >= next_poll_) {
    poll_counters();
    for_each_check(links_, note_regular_poll);
    take_out_wrong_probes();
  }
  if (Clock::now() >= next_look_) {
    look_at_loops();
    // A long watch tells only of a stall that has lasted a second.
    if (kit_.settings.kernel.shares_tables) next_look_ = Clock::now() + std::chrono::seconds{1};
  }
  slow_pauses_.catch_up();
  kit_.programs.counters().make_room_for_spans(Clock::now());
  kit_.closer.close_last_too();
  kit_.closer.close_on_threads();
}

void UprobeSource::prepare_to_stop() {
  if (governor_) governor_->prepare_to_stop();
}

const Subject* UprobeSource::subject_of(const Entry& entry) const {
  if (const auto ended = ended_.find(entry.order); ended != ended_.end()) return &ended->second;
  const auto links = links_.find(entry.pid);
  return links == links_.end() || links->second.process().serial() != entry.process
             ? nullptr
             : links->second.find_subject(entry.runtime);
}

void UprobeSource::begin_batch(std::span<const Entry> entries, Batch batch) {
  if (batch == Batch::last) keep_links_for_debuggers();
  if (governor_ && batch == Batch::last) governor_->finish();
  if (governor_ && batch == Batch::running) governor_->settle();
  if (batch == Batch::running) poll_counters();
  slow_pauses_.catch_up();
  std::set<SubjectId> ids;
  for (const Entry& entry : entries) {
    if (const Subject* subject = subject_of(entry); subject != nullptr && subject->id != 0)
      ids.insert(subject->id);
  }
  Counters& counters = kit_.programs.counters();
  counts_ = batch == Batch::running ? counters.read(ids)
            : batch == Batch::ended ? counters.take(ids)
                                    : counters.read_last(ids);
}

void UprobeSource::read(EntryReading& reading) {
  const Subject* subject = subject_of(reading.entry);
  if (subject == nullptr) return;
  const RawCounts counts = std::move(counts_[subject->id]);
  counts_.erase(subject->id);
  auto& probed = reading.probed;
  for (const auto& [id, event] : subject->events) probed[id] = event->key;
  // A per-file link counts in a process before any scan of it.
  for (const auto& [key, row] : counts.rows) {
    if (const EventTicket event = kit_.catalog.event(key.first))
      probed.emplace(key.first, event->key);
  }
  std::erase_if(probed, [](const auto& event) { return event.second->is_auxiliary(); });
  Observation& seen = reading.seen;
  if (std::optional<Notice> notice = reconcile_bridge(*subject, probed))
    seen.notices.push_back({seen.report.pid, notice->code, notice->text});

  std::optional<Period> period = reading.unbroken;
  if (period) period->from = std::max(subject->last_linked.value_or(period->until), period->from);
  tally(seen.report, counts, probed, reading.is_last(),
        period && reading.has_exited ? find_open_at_exit(counts, probed, period->until)
                                     : OpenAtExitByRow{},
        [this](std::uint32_t stack) { return *kit_.stacks->frames_of(stack); });
  tell_of_missing_stacks(seen, counts.losses);
  slow_pauses_.read(reading, subject->id, counts.losses);
  if (!subject->runtime_version.empty()) seen.report.runtime_version = subject->runtime_version;
  Subject judged = *subject;
  judge_probes(judged, counts);
  add_counter_figures(seen, judged, counts);
  if (period) measure_cut_pauses(seen.report.lost, counts, probed, *period);
  explain_earlier_pause(seen, *subject, period);
  if (kit_.context.hooks.stream != nullptr && reading.is_last())
    end_in_stream(reading, subject->id, counts.losses.gap, kit_.context);
}

void UprobeSource::explain(EntryReading& reading) {
  if (kit_.stacks) tell_of_unavailable_stacks(reading, kit_.settings.adapters);
  const Subject* subject = subject_of(reading.entry);
  if (subject == nullptr) return;
  Observation& seen = reading.seen;
  for (const auto& [event, notice] : subject->unavailable) {
    if (std::ranges::count(seen.report.rows, event, &Row::name) == 0 &&
        std::ranges::count(seen.report.gauges, event, &Gauge::name) == 0)
      seen.notices.push_back({seen.report.pid, notice.code, notice.text});
  }
  if (std::optional<Notice> blocked = subject->loop.notice(seen.report.pid, reading.is_last()))
    seen.notices.push_back(std::move(*blocked));
  explain_busy_silence(seen, *subject);
  if (const Adapter* adapter = find_adapter(kit_.settings.adapters, reading.entry.runtime))
    explain_switches(reading, *subject, *adapter, kit_.settings);
  explain_kernel_limits(seen, kit_.programs.features(), kit_.settings.scope.kind);
  if (governor_) governor_->annotate(seen, reading.entry);
}

void UprobeSource::forget_ended() {
  std::vector<SubjectId> subjects;
  for (const auto& [order, subject] : std::exchange(ended_, {})) {
    if (governor_) governor_->forget(order);
    subjects.push_back(subject.id);
  }
  if (kit_.stacks) kit_.stacks->on_subjects_ended(subjects);
  kit_.catalog.close_unused_namers();
}

void UprobeSource::add_to(Inventory& inventory) const {
  inventory.offered_events.insert(kit_.catalog.offered_events().begin(),
                                  kit_.catalog.offered_events().end());
  if (kit_.catalog.has_planned_gauge()) inventory.has_probed_gauge = true;
  inventory.links += kit_.linker.count();
}

void UprobeSource::keep_links_for_debuggers() {
  if (std::exchange(has_kept_links_, true)) return;
  for (auto& [pid, process] : processes_) process.guard().keep_links_for_debugger();
}

bool UprobeSource::leave(Leave how) {
  if (how == Leave::close_now) {
    for (const auto& [pid, links] : links_) {
      for (const auto& [inode, link] : links.by_file()) link->close();
    }
    return false;
  }
  if (how == Leave::if_too_slow) {
    kit_.closer.hold();
    processes_.clear();
    links_.clear();
    const size_t closed_in_two_seconds = kit_.programs.backend() == Backend::perf ? 24 : 512;
    if (kit_.closer.backlog() <= closed_in_two_seconds) return false;
  }
  kit_.linker.stop_watching();
  kit_.closer.leave_to_watchdog();
  return true;
}

}  // namespace hookline
