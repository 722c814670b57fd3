#include "session/observer.h"

#include <algorithm>

#include "model/filter.h"
#include "processes/process.h"
#include "session/bridges.h"
#include "session/earlier_pause.h"
#include "session/findings.h"
#include "session/switches.h"
#include "session/tally.h"
#include "sources/uprobe/stream/stream.h"

namespace hookline {
namespace {

void end_in_stream(Observation& seen, SubjectId subject, hl_gap last_gap,
                   const std::map<EventId, const EventRule*>& watched, const Tracing& tracing) {
  last_gap.subject = subject;
  if (last_gap.events != 0) tracing.hooks.stream->add_gap(last_gap);
  if (std::ranges::any_of(watched, [](const auto& entry) { return entry.second->for_timeline; }))
    seen.timeline_subject = subject;
  // Nobody asked for this timeline, so its gaps are its own affair.
  if (tracing.settings.selection.timeline == TimelineUse::outside_the_lane)
    seen.report.lost.ring_full = 0;
}

// Nothing if the probes stopped firing on the way, since a pause may then have ended unseen.
std::optional<SeenPeriod> unbroken_period(const Observation& seen, const Subject& subject,
                                          SeenPeriod counting) {
  const bool had_gap = std::ranges::any_of(seen.notices, [](const Notice& notice) {
    return notice.code.has(CodeMeaning::breaks_watch);
  });
  if (had_gap || seen.phase != Phase::ended || !subject.until) return std::nullopt;
  const Clock::time_point until = std::min(*subject.until, counting.until);
  return SeenPeriod{std::max(subject.last_linked.value_or(until), counting.from), until};
}

// A watch also ends when hookline stops counting, and when the process leaves the cgroup.
bool has_exited(const Subject& subject, SeenPeriod counting, hl_scope_kind scope) {
  return subject.until && *subject.until < counting.until &&
         (scope != HL_CGROUP || !live_thread(subject.pid));
}

}  // namespace

Observation Observer::observe(Subject subject, const RawCounts& counts, Phase phase) const {
  const SessionSettings& settings = tracing.settings;
  const Clock::time_point since = std::max(subject.since, started);
  Observation seen{subject.process,
                   subject.order,
                   phase,
                   {subject.pid, subject.command, subject.runtime, subject.container.id,
                    std::max(0.0, seconds_of(subject.until.value_or(Clock::now()) - since))},
                   subject.container.pod_uid,
                   std::move(subject.notices),
                   subject.start_ticks};
  seen.forked = subject.inherited;
  if (const Adapter* adapter = find_adapter(settings.adapters, subject.runtime))
    seen.report.has_vm_pauses =
        std::ranges::count(adapter->events, EventKind::vm_pause, &EventRule::kind) != 0;
  seen.report.since_seconds = seconds_of(since - started);
  // Its zeros would pass for a measurement.
  const bool was_never_watched = subject.until && *subject.until < started;
  if (was_never_watched && std::ranges::count(settings.scope.pids, subject.pid) != 0)
    seen.notices.push_back(describe_end_before_attach(subject.pid));
  if (was_never_watched ||
      (subject.fleeting && counts.rows.empty() && !subject.lanes->has_records(subject.runtime))) {
    seen.order = 0;
    if (governor != nullptr && phase == Phase::ended) governor->forget(subject);
    return seen;
  }
  // A per-file link counts in a process before anybody has looked at it.
  for (const auto& [key, row] : counts.rows) {
    if (EventTicket event = tracing.catalog.event(key.first))
      subject.events.emplace(key.first, std::move(event));
  }
  std::map<EventId, const EventRule*> watched;
  for (const auto& [id, event] : subject.events) watched[id] = event->key;
  reconcile_bridge(subject, watched, seen.notices);
  const std::optional<SeenPeriod> period = unbroken_period(seen, subject, counting);
  const bool saw_exit = period && has_exited(subject, counting, settings.scope.kind);
  tally(seen.report, counts, watched, phase == Phase::ended,
        saw_exit ? find_open_at_exit(counts, watched, period->until) : OpenAtExitByRow{});
  if (period) measure_cut_pauses(seen.report.lost, counts, watched, *period);
  explain_earlier_pause(seen, subject, period);
  if (tracing.hooks.stream != nullptr && phase == Phase::ended)
    end_in_stream(seen, subject.id, counts.losses.gap, watched, tracing);
  subject.lanes->add_to(
      seen.report, seen.notices,
      {.rule_for = [&watched](const HookSchema& hook) { return watched_rule_for(hook, watched); },
       .selection = settings.selection,
       .limits = settings.kernel,
       .is_last = phase == Phase::ended,
       .exited_after = saw_exit ? std::optional{std::max(period->until - since, Nanoseconds{})}
                                : std::nullopt});
  explain_busy_silence(seen, subject);
  if (const Adapter* adapter = find_adapter(settings.adapters, subject.runtime))
    explain_switches(seen, subject, *adapter, watched, switches_set, settings.selection,
                     settings.holds);
  explain_kernel_limits(seen, tracing.programs.features(), settings.scope.kind);
  if (governor != nullptr) governor->annotate(seen, subject);
  // A report is filtered as a whole, so that it can tell of a glob that matches nothing.
  if (settings.kernel.for_metrics) keep_methods(seen.report, settings.selection.filters);
  return seen;
}

}  // namespace hookline
