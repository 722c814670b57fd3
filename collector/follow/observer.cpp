#include "follow/observer.h"

#include <algorithm>

#include "follow/bridges.h"
#include "follow/earlier_pause.h"
#include "follow/findings.h"
#include "follow/switches.h"
#include "follow/tally.h"
#include "report/filter.h"
#include "stream/stream.h"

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
  seen.report.since_seconds = seconds_of(since - started);
  if (subject.fleeting && counts.rows.empty() && !subject.lanes->has_records(subject.runtime)) {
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
  tally(seen.report, counts, watched, phase == Phase::ended);
  explain_earlier_pause(seen, subject);
  if (tracing.hooks.stream != nullptr && phase == Phase::ended)
    end_in_stream(seen, subject.id, counts.losses.gap, watched, tracing);
  subject.lanes->add_to(
      seen.report, seen.notices,
      {[&watched](const HookSchema& hook) { return watched_rule_for(hook, watched); },
       settings.selection, settings.kernel, phase == Phase::ended});
  if (const Adapter* adapter = find_adapter(settings.adapters, subject.runtime))
    explain_switches(seen, subject, *adapter, watched, switches_set,
                     settings.holds && !settings.selection.filters.empty());
  explain_kernel_limits(seen, tracing.programs.features(), settings.scope.kind);
  if (governor != nullptr) governor->annotate(seen, subject);
  // A report is filtered as a whole, so that it can tell of a glob that matches nothing.
  if (settings.kernel.for_metrics) keep_methods(seen.report, settings.selection.filters);
  return seen;
}

}  // namespace hookline
