/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gathers what the kernel knows about a pause, so that the collector can say why it was slow.
 *
 * The scheduler keeps running totals for each thread: time on a CPU, time spent waiting for one,
 * and major page faults. A cgroup has a total of the time for which it was throttled. Every pause
 * notes them all as it begins. Only a pause that turns out slow reads them again, and sends both
 * readings to the collector, which gives the verdict (model/pause_evidence.h).
 *
 * A collector's work is often done by other threads than the one that passes the probes, so the
 * totals of all threads are added up too. That walk takes longer the more threads there are. A
 * begin therefore reuses the last walk if another would raise their cost above a thousandth of the
 * time. The collector sees the age of the walk, and makes do without one that is too old.
 *
 * The heap after each collection travels on the same ring. Nothing here wakes the collector. */
#pragma once

#include "tasks.bpf.h"

enum { THREADS_IN_STRIDE = 64, MAX_GROUP_DEPTH = 16 };

/* Pauses come in bursts, so rest that was not needed is saved. A walk that was preempted seems
 * long, and must not use up all of that. */
enum { REST_FOR_WALK = 1000, MOST_SAVED_REST_NS = 2000000000, LONGEST_REST_NS = 250000000 };

enum { CLUES_BYTES = 256 * 1024 };

/* A runtime may count a collection just before it stops for it. */
enum { CAUSE_LEAD_NS = 1000000 };

struct pause_key {
  __u32 subject;
  __u32 thread; /* 0 if any thread may end the pause */
};

/* An entry serves each pause of its thread in turn, and is pushed out when those have ceased. The
 * collector sizes it. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1);
  __type(key, struct pause_key);
  __type(value, struct hl_slow_pause);
} open_pauses SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, CLUES_BYTES);
} clues SEC(".maps");

const volatile __u8 sends_heap_readings = false;

static const struct hl_slow_pause empty_slow_pause;

static __always_inline void add_usage(struct hl_usage* sum, __u64 task) {
  sum->cpu_ns += read_word(task, offsets.evidence.task_cpu_time);
  sum->kernel_ns += read_word(task, offsets.evidence.task_kernel_time);
  sum->run_queue_ns += read_word(task, offsets.evidence.task_run_delay);
  sum->major_faults += read_word(task, offsets.evidence.task_major_faults);
}

/* Moves `node` along the list of threads. Returns whether there may be more. */
VERIFIED_ONCE int add_threads(struct hl_usage* sum, __u64* node, __u64 head) {
  if (!sum || !node) return false;
  for (int done = 0; done < THREADS_IN_STRIDE; ++done) {
    *node = read_word(*node, 0);
    if (*node == head || *node == 0) return false;
    add_usage(sum, *node - offsets.evidence.task_thread_node);
  }
  return true;
}

/* A thread that ends meanwhile can lead the walk astray, and it then never gets back to the head.
 */
VERIFIED_ONCE int read_process(struct hl_process_usage* process, __u64 now_ns) {
  if (!process) return 0;
  const __u64 signal = read_word(bpf_get_current_task(), offsets.task_signal);
  const __u64 head = signal + offsets.evidence.signal_thread_head;
  *process = (struct hl_process_usage){
      .ended_cpu_ns = read_word(signal, offsets.evidence.signal_ended_cpu_time)};
  __u64 node = head;
  for (int done = 0; done < THREADS_IN_STRIDE && add_threads(&process->sum, &node, head); ++done) {
  }
  if (node == head) process->time_ns = now_ns;
  return 0;
}

/* Throttled time accrues only in the group that has the limit. */
VERIFIED_ONCE int read_thread(struct hl_evidence* evidence, __u64 now_ns) {
  if (!evidence) return 0;
  const __u64 task = bpf_get_current_task();
  *evidence =
      (struct hl_evidence){.time_ns = now_ns,
                           .sleeps = read_word(task, offsets.evidence.task_sleeps),
                           .thread_id = (__u32)bpf_get_current_pid_tgid(),
                           .allowed_cpus = read_int(task, offsets.evidence.task_allowed_cpus)};
  add_usage(&evidence->thread, task);
  if (offsets.evidence.group_throttled_time == 0) return 0;
  __u64 group = read_word(task, offsets.evidence.task_group);
  for (int level = 0; level < MAX_GROUP_DEPTH && group != 0; ++level) {
    evidence->throttled_ns += read_word(group, offsets.evidence.group_throttled_time);
    group = read_word(group, offsets.evidence.group_parent);
  }
  return 0;
}

static __always_inline struct hl_subject_evidence* evidence_of(__u32 subject) {
  struct hl_losses* entry = bpf_map_lookup_elem(&losses, &subject);
  return entry ? &entry->evidence : NULL;
}

static __always_inline struct hl_slow_pause* record_of(const struct hl_span_key* span) {
  const struct pause_key key = {span->subject, (__u32)span->stack};
  return find_or_add(&open_pauses, &key, &empty_slow_pause);
}

VERIFIED_ONCE int note_pause_begin(const struct hl_span_key* span, __u64 start_ns) {
  if (!span) return 0;
  struct hl_subject_evidence* kept = evidence_of(span->subject);
  struct hl_slow_pause* record = record_of(span);
  if (!kept || !record) return 0;
  read_thread(&record->before, start_ns);
  if (start_ns < kept->next_walk_ns) {
    record->before.process = kept->process;
    return 0;
  }
  const __u64 walk_start_ns = clock_ns();
  read_process(&record->before.process, start_ns);
  kept->process = record->before.process;
  const __u64 rest_ns = REST_FOR_WALK * (clock_ns() - walk_start_ns);
  if (kept->next_walk_ns + MOST_SAVED_REST_NS < start_ns)
    kept->next_walk_ns = start_ns - MOST_SAVED_REST_NS;
  kept->next_walk_ns += rest_ns < LONGEST_REST_NS ? rest_ns : LONGEST_REST_NS;
  return 0;
}

static __always_inline bool is_mentioned(const struct hl_mention* mention, __u64 since_ns) {
  return mention->time_ns >= since_ns && mention->thread == (__u32)bpf_get_current_pid_tgid();
}

/* Call it only for a slow pause. `pause` is null unless it is one of a [pauses] table. */
VERIFIED_ONCE int send_slow_pause(const struct hl_span_key* span, __u64 start_ns, __u64 duration_ns,
                                  const struct hl_pause* pause, __u64 stack) {
  if (!span) return 0;
  struct hl_subject_evidence* kept = evidence_of(span->subject);
  struct hl_slow_pause* record = record_of(span);
  if (!kept) return 0;
  if (record) {
    const __u64 now_ns = clock_ns();
    read_thread(&record->after, now_ns);
    read_process(&record->after.process, now_ns);
    kept->process = record->after.process;
    record->start_ns = start_ns;
    record->duration_ns = duration_ns;
    record->stack = stack;
    record->subject = span->subject;
    record->event = span->event;
    record->stopped_ns = pause ? pause->stopped_ns : 0;
    record->operation.bytes[0] = 0;
    if (pause) record->operation = pause->operation;
    record->cause.time_ns = 0;
    if (!pause && is_mentioned(&kept->collection, start_ns - CAUSE_LEAD_NS))
      record->cause = kept->collection;
    if (is_mentioned(&kept->cause, pause ? start_ns : start_ns - CAUSE_LEAD_NS))
      record->cause = kept->cause;
    if (bpf_ringbuf_output(&clues, record, sizeof *record, BPF_RB_NO_WAKEUP) == 0) return 0;
  }
  __sync_fetch_and_add(&kept->unsent_pauses, 1);
  __sync_fetch_and_add(&kept->unsent_ns, duration_ns);
  return 0;
}

/* For an event that has just been counted in that row. */
VERIFIED_ONCE int note_clue(const struct hl_site* site, __u32 subject, __u64 row, __u64 reading) {
  if (!site) return 0;
  if (site->clue == HL_CLUE_HEAP) {
    /* Half of the ring stays free for slow pauses. */
    if (!sends_heap_readings || bpf_ringbuf_query(&clues, BPF_RB_AVAIL_DATA) > CLUES_BYTES / 2)
      return 0;
    struct hl_heap_reading heap = {clock_ns(), reading, subject};
    return (int)bpf_ringbuf_output(&clues, &heap, sizeof heap, BPF_RB_NO_WAKEUP);
  }
  struct hl_subject_evidence* kept = evidence_of(subject);
  if (!kept) return 0;
  *(site->clue == HL_CLUE_CAUSE ? &kept->cause : &kept->collection) =
      (struct hl_mention){clock_ns(), row, (__u32)bpf_get_current_pid_tgid(), site->event};
  return 0;
}
