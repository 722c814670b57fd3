#include "session/session.h"

#include <algorithm>

#include "processes/kernel_feed.h"
#include "processes/polling_feed.h"
#include "session/built_in.h"

namespace hookline {
namespace {

constexpr Nanoseconds housekeeping_interval = std::chrono::milliseconds{250};

// The sources give these times by the monotonic clock.
void count_times_from(Clock::time_point start, Observation& seen) {
  const auto shift = [start_ns = nanoseconds_at(start)](auto& items) {
    for (auto& item : items) item.at_ns -= std::min(item.at_ns, start_ns);
  };
  shift(seen.new_slow_pauses);
  shift(seen.report.slow_pauses.longest);
  shift(seen.report.memory.heap_after_gc.slices);
  shift(seen.report.memory.resident.slices);
}

LifecycleRules rules_for(const SessionSettings& settings, const Programs* programs) {
  return {.loads = programs == nullptr              ? Loads::unhurried
                   : programs->announces_mappings() ? Loads::announced
                                                    : Loads::polled,
          .follows_children = settings.scope.kind != HL_NAMED,
          .holds = settings.holds && programs != nullptr,
          .can_link_by_thread = Programs::can_link_by_thread()};
}

}  // namespace

Session::Session(const SessionSettings& settings, SessionHooks hooks)
    : settings_{settings},
      hooks_{std::move(hooks)},
      programs_{settings.why_no_bpf ? nullptr : std::make_unique<Programs>(settings.kernel)},
      tracker_{settings.scope, settings.adapters, rules_for(settings, programs_.get()),
               programs_ ? make_kernel_feed(settings.scope, *programs_)
                         : make_polling_feed(settings.scope)},
      sources_{make_sources(context_)} {
  for (const auto& source : sources_) tracker_.add_listener(*source);
}

Session::~Session() {
  while (!sources_.empty()) sources_.pop_back();
}

void Session::enter_scope() {
  tracker_.enter_scope();
  settle();
  has_all_named_ = std::ranges::all_of(
      processes(), [](const auto& process) { return process.second.has_entries(); });
  const auto is_of_use = [](const auto& process) {
    return process.second.has_entries() || process.second.has_notices();
  };
  if (settings_.why_no_bpf && settings_.scope.kind == HL_NAMED &&
      std::ranges::none_of(processes(), is_of_use))
    throw Error{"{}", *settings_.why_no_bpf};
}

void Session::settle() {
  for (const auto& source : sources_) source->settle();
  tracker_.take_events();
}

void Session::prepare_command(Environment& environment) {
  for (const auto& source : sources_) source->prepare_command(environment);
}

void Session::follow_command(int pid, const Fd& executable, const StartUp& start_up) {
  Process& process = tracker_.follow(pid);
  if (!executable) return;
  tracker_.identify_by(process, start_up);
  for (const auto& source : sources_)
    source->prepare_exec(process, executable, start_up.executable);
}

// The best source starts last, since the others may take a while to note their first figures.
void Session::start() {
  started_ = Clock::now();
  next_housekeeping_ = started_ + housekeeping_interval;
  std::for_each(sources_.rbegin(), sources_.rend(),
                [this](const auto& source) { source->start(started_); });
  counted_.from = Clock::now();
}

std::vector<int> Session::descriptors() const {
  std::vector<int> all{tracker_.feed().descriptor()};
  for (const auto& source : sources_)
    std::ranges::copy(source->descriptors(), std::back_inserter(all));
  return all;
}

Clock::time_point Session::next_deadline() const {
  Clock::time_point deadline = std::min(next_housekeeping_, tracker_.next_deadline());
  for (const auto& source : sources_) deadline = std::min(deadline, source->next_deadline());
  return deadline;
}

void Session::catch_up() {
  tracker_.take_events();
  for (const auto& source : sources_) source->catch_up();
  tracker_.scan_due();
  if (Clock::now() < next_housekeeping_) return;
  next_housekeeping_ = Clock::now() + housekeeping_interval;
  tracker_.keep_house();
  read_ended(Batch::ended);
  for (const auto& source : sources_) source->keep_house();
}

bool Session::goes_on(Signals& signals) {
  while (const auto signal = signals.next()) {
    const auto number = static_cast<int>(signal->ssi_signo);
    if (number != SIGTSTP && number != SIGTTIN && number != SIGTTOU) return false;
    stop_by(number, [this] {
      for (const auto& source : sources_) source->prepare_to_stop();
    });
  }
  return true;
}

void Session::observe(const std::function<void(Observation)>& visit) {
  tracker_.take_events();
  read_ended(Batch::ended);
  std::vector<Entry> entries;
  for (const auto& [pid, process] : processes())
    std::ranges::move(process.entries(), std::back_inserter(entries));
  read_batch(entries, Batch::running, visit);
}

void Session::finish() {
  tracker_.take_events();  // a feed that polls dates an exit by when it hears of it
  counted_.until = Clock::now();
  for (const auto& source : sources_) source->stop_counting();
  tracker_.take_events();
  tracker_.lifecycle().end_all(Clock::now());
  read_ended(Batch::last);
}

bool Session::leave(Leave how) {
  return std::ranges::count_if(sources_,
                               [how](const auto& source) { return source->leave(how); }) != 0;
}

void Session::read_ended(Batch batch) {
  const std::vector<Entry> entries = tracker_.lifecycle().take_ended();
  if (!entries.empty() || batch == Batch::last) read_batch(entries, batch, hooks_.ended);
  for (const auto& source : sources_) source->forget_ended();
}

void Session::read_batch(const std::vector<Entry>& entries, Batch batch,
                         const std::function<void(Observation)>& visit) {
  for (const auto& source : sources_) source->begin_batch(entries, batch);
  for (const Entry& entry : entries)
    visit(read(entry, batch != Batch::running ? Phase::ended
                      : entry.until           ? Phase::replaced
                                              : Phase::running));
}

EntryReading Session::begin_reading(const Entry& entry, Phase phase) const {
  const Clock::time_point since = std::max(entry.since, started_);
  const Clock::time_point until = entry.until.value_or(Clock::now());
  EntryReading reading{entry,
                       {.process = entry.process,
                        .order = entry.order,
                        .phase = phase,
                        .report = {entry.pid, entry.command, entry.runtime, entry.container.id,
                                   std::max(0.0, seconds_of(until - since))},
                        .pod_uid = entry.container.pod_uid,
                        .notices = entry.notices,
                        .start_ticks = entry.start_ticks,
                        .forked = entry.inherited,
                        .notices_of_steps = entry.notices_of_steps}};
  ProcessReport& report = reading.seen.report;
  report.service = entry.service;
  report.since_seconds = seconds_of(since - started_);
  if (const Adapter* adapter = find_adapter(settings_.adapters, entry.runtime))
    report.has_vm_pauses =
        std::ranges::count(adapter->events, EventKind::vm_pause, &EventRule::kind) != 0;

  const auto breaks_watch = [](const Notice& notice) {
    return notice.code.has(CodeMeaning::breaks_watch);
  };
  if (phase == Phase::ended && std::ranges::none_of(entry.notices, breaks_watch) &&
      std::ranges::none_of(entry.notices_of_steps, breaks_watch)) {
    reading.unbroken = {counted_.from, std::min(until, counted_.until)};
    // A watch also ends when the counting does, and when the process leaves the cgroup.
    reading.has_exited =
        until < counted_.until && (settings_.scope.kind != HL_CGROUP || !live_thread(entry.pid));
  }
  return reading;
}

Observation Session::read(const Entry& entry, Phase phase) const {
  EntryReading reading = begin_reading(entry, phase);
  Observation& seen = reading.seen;
  // The zeros of a process that ended before the counting began would pass for a measurement.
  if (entry.until && *entry.until < started_) {
    if (settings_.scope.pids.contains(entry.pid))
      seen.notices.push_back(describe_end_before_attach(entry.pid));
    seen.order = 0;
  }
  if (seen.order == 0) return std::move(seen);

  for (const auto& source : sources_) source->read(reading);
  std::erase_if(seen.report.rows, [this](const Row& row) {
    return row.count == 0 && settings_.selection.hides_at_zero(row.name);
  });
  count_times_from(started_, seen);
  // A child that did nothing between its fork and its exec is worth no entry.
  if (entry.fleeting && seen.notices.size() == entry.notices.size() &&
      seen.report.lost == Losses{} && seen.report.gauges.empty() &&
      std::ranges::none_of(seen.report.rows, &Row::count)) {
    seen.order = 0;
    seen.report.rows.clear();
    return std::move(seen);
  }
  for (const auto& source : sources_) source->explain(reading);
  return std::move(seen);
}

Inventory Session::inventory() const {
  Inventory inventory;
  for (const auto& source : sources_) source->add_to(inventory);
  return inventory;
}

Losses Session::lost_by_nobody() const {
  if (!programs_) return {};
  return {.ring_full = programs_->counters().unowned_ring_full(),
          .map_full = programs_->counters().unowned_map_full()};
}

std::vector<Notice> Session::general_notices() const {
  std::vector<Notice> notices;
  if (const std::uint64_t lost = tracker_.feed().events_lost(); lost != 0) {
    notices.push_back({0, Code::processes_missed,
                       fmt::format("{} forks, execs or exits came faster than they could be "
                                   "followed, so processes may be missing",
                                   lost)});
  }
  if (!settings_.why_no_bpf) return notices;
  if (settings_.scope.kind == HL_DESCENDANTS) {
    notices.push_back(
        {0, Code::lane_only,
         fmt::format(
             "only the fast lane and what {} tells by itself were read, so these were not seen: "
             "whatever needs a probe, in a runtime or by an adapter; programs that have neither "
             "HOOKLINE_IMPLEMENTATION nor hookline::runtime; "
             "and lanes of processes that are sandboxed, in another network namespace, made by "
             "clone, or started with a cleared environment. The cause: {}",
             runtime_titles(true), *settings_.why_no_bpf)});
  } else if (settings_.scope.kind != HL_NAMED || !has_all_named_) {
    notices.push_back(
        {0, Code::without_bpf,
         fmt::format("only what {} tells by itself is read, in the processes that this user may "
                     "read, and a short process can go unseen. The cause: {}",
                     runtime_titles(true), *settings_.why_no_bpf)});
  }
  return notices;
}

}  // namespace hookline
