#include "sources/uprobe/slow_pauses.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <cstring>

#include "base/bytes.h"
#include "model/pause_evidence.h"
#include "sources/uprobe/tally.h"

namespace hookline {
namespace {

static_assert(HL_SLOW_PAUSE_NS == slow_pause_ns);

std::optional<CpuUse> growth_of(const hl_usage& before, const hl_usage& after,
                                const hl_evidence_offsets& offsets) {
  const bool has_delay = offsets.task_run_delay != 0;
  if (after.cpu_ns < before.cpu_ns || after.major_faults < before.major_faults ||
      (has_delay && after.run_queue_ns < before.run_queue_ns))
    return std::nullopt;
  return CpuUse{after.cpu_ns - before.cpu_ns,
                has_delay ? std::optional{after.run_queue_ns - before.run_queue_ns} : std::nullopt,
                after.major_faults - before.major_faults,
                after.kernel_ns - std::min(after.kernel_ns, before.kernel_ns)};
}

// The kernel brings a running thread's CPU time up to date only at each tick. A thread that has not
// slept has run whenever it did not wait.
void correct_for_ticks(PauseEvidence& evidence, bool has_slept) {
  constexpr std::uint64_t longest_tick_ns = 10'000'000;
  if (!evidence.thread || !evidence.thread->run_queue_ns) return;
  std::uint64_t& cpu_ns = evidence.thread->cpu_ns;
  const std::uint64_t most_ns =
      evidence.window_ns - std::min(evidence.window_ns, *evidence.thread->run_queue_ns);
  const std::uint64_t corrected_ns = std::min(most_ns, cpu_ns + (has_slept ? 0 : longest_tick_ns));
  if (evidence.process) {
    std::uint64_t& of_all = evidence.process->cpu_ns;
    of_all = of_all - std::min(of_all, cpu_ns) + corrected_ns;
  }
  cpu_ns = corrected_ns;
}

PauseEvidence evidence_in(const hl_slow_pause& record, const hl_evidence_offsets& offsets) {
  constexpr std::uint64_t walks_in_pause = 20;  // an older walk would add too much to the figures
  const hl_evidence& before = record.before;
  const hl_evidence& after = record.after;
  if (before.time_ns != record.start_ns || after.time_ns <= before.time_ns) return {};
  // The kernel counts allowed CPUs that are offline too, as with SMT off or room for hotplug.
  const std::uint32_t cpus = std::min(after.allowed_cpus, static_cast<std::uint32_t>(get_nprocs()));
  PauseEvidence evidence{.window_ns = after.time_ns - before.time_ns, .allowed_cpus = cpus};
  if (offsets.group_throttled_time != 0 && after.throttled_ns >= before.throttled_ns)
    evidence.throttled_ns = after.throttled_ns - before.throttled_ns;
  if (before.thread_id == after.thread_id)
    evidence.thread = growth_of(before.thread, after.thread, offsets);
  if (after.process.time_ns != 0 && before.process.ended_cpu_ns == after.process.ended_cpu_ns &&
      before.process.time_ns + record.duration_ns / walks_in_pause >= record.start_ns)
    evidence.process = growth_of(before.process.sum, after.process.sum, offsets);
  correct_for_ticks(evidence, after.sleeps != before.sleeps);
  return evidence;
}

}  // namespace

SlowPauseReader::SlowPauseReader(ProbeKit& kit, StackNamer name_stack)
    : kit_{kit},
      name_stack_{std::move(name_stack)},
      ring_{kit.programs.clues_descriptor(), [this](std::string_view bytes) {
              if (bytes.size() == sizeof(hl_slow_pause)) {
                take(record_as<hl_slow_pause>(bytes));
              } else if (const auto heap = record_as<hl_heap_reading>(bytes);
                         static_cast<std::int64_t>(heap.bytes) >= 0) {
                subjects_[static_cast<SubjectId>(heap.subject)].heap.add(
                    heap.time_ns, static_cast<std::int64_t>(heap.bytes));
              }
              return true;
            }} {}

std::string SlowPauseReader::cause_of(const hl_slow_pause& record) const {
  const auto event = static_cast<EventId>(record.cause.event);
  if (const EventTicket rule = record.cause.time_ns != 0 ? kit_.catalog.event(event) : nullptr) {
    const RawCounts counts =
        kit_.programs.counters().read_row(record.subject, event, record.cause.row);
    for (const auto& [key, row] : counts.rows) {
      const Labels labels = labels_of(*rule->key, row.totals, counts);
      for (const char* wanted : {"cause", "collector"}) {
        const auto label = std::ranges::find(labels, wanted, &Labels::value_type::first);
        // Where a runtime has no better cause than this, its collector tells more.
        if (label != labels.end() && !label->second.empty() && label->second != "automatic")
          return label->second;
      }
    }
  }
  return {record.operation.bytes, strnlen(record.operation.bytes, sizeof record.operation.bytes)};
}

void SlowPauseReader::take(const hl_slow_pause& record) {
  const EventTicket rule = kit_.catalog.event(static_cast<EventId>(record.event));
  SlowPause pause{.at_ns = record.start_ns, .duration_ns = record.duration_ns};
  if (rule) pause.event = rule->key->evidence_for.value_or(rule->key->kind());
  pause.cause = cause_of(record);
  if (record.stopped_ns >= record.start_ns)
    pause.to_safepoint_ns = std::min(record.stopped_ns - record.start_ns, record.duration_ns);
  if (record.stack != 0 && name_stack_) pause.stack = name_stack_(record.subject, record.stack);
  judge(pause, evidence_in(record, kit_.programs.offsets().evidence));
  subjects_[record.subject].pauses.add(std::move(pause));
}

void SlowPauseReader::read(EntryReading& reading, SubjectId subject, const hl_losses& losses) {
  ProcessReport& report = reading.seen.report;
  if (const auto kept = subjects_.find(subject); kept != subjects_.end()) {
    kept->second.pauses.hand_to(reading.seen);
    report.memory.heap_after_gc = kept->second.heap;
    if (reading.is_last()) subjects_.erase(kept);
  }
  report.slow_pauses.total_of(PauseVerdict::unknown)
      .add({losses.evidence.unsent_pauses, losses.evidence.unsent_ns});
  report.slow_pauses.are_judged = std::ranges::any_of(reading.probed, [](const auto& event) {
    return event.second->is_span() && is_pause(event.second->kind()) && !event.second->bridged;
  });
}

}  // namespace hookline
