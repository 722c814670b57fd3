/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Times the pauses of an adapter's [pauses] table, and sorts them into gc_pause and vm_pause.
 *
 * A pause stops the whole process, so a subject has at most one open, and any thread may advance
 * it. It lives in the subject's entry of `losses`, which always exists. Four kinds of site act on
 * it:
 *
 *   begin      The runtime asks its threads to stop. Why is not known yet.
 *   operation  They have stopped, and the runtime starts a named operation. There may be none, or
 *              several. If any name has one of the collector's prefixes, the pause is a gc_pause.
 *              Otherwise it is a vm_pause, and the first name is its label.
 *   end        The threads run again. Only now is the pause added to a row, so the count of such a
 *              row is its `ended`. If the runtime tells how long it took, that time is used.
 *   exit       The runtime shuts down, and its last pause will not end. That pause is forgotten.
 *
 * A pause that is open when the watch ends is a loss, and so is an end with no begin. The time of
 * its one known end is kept, because it tells how long the pause lasted at least.
 *
 * A site has room for one event's number, and the end needs two. So the begin carries gc_pause's
 * and leaves it in the pause, and the other sites carry vm_pause's. */
#pragma once

#include "evidence.bpf.h"
#include "rows.bpf.h"
#include "stacks.bpf.h"
#include "stream.bpf.h"

static __always_inline struct hl_pause* pause_of(__u32 subject) {
  struct hl_losses* entry = bpf_map_lookup_elem(&losses, &subject);
  return entry ? &entry->pause : NULL;
}

VERIFIED_ONCE int starts_with(const struct hl_operation_name* name, __u32 position) {
  const struct hl_prefix* prefix = bpf_map_lookup_elem(&arguments, &position);
  if (!name || !prefix) return false;
  for (int at = 0; at < HL_PREFIX_BYTES && prefix->bytes[at] != 0; ++at) {
    if (prefix->bytes[at] != name->bytes[at]) return false;
  }
  return true;
}

enum operation_kind { OTHER_OPERATION, GC_OPERATION, UNREADABLE_OPERATION };

VERIFIED_ONCE int read_operation(registers_t* registers, const struct hl_site* site,
                                 struct hl_operation_name* name) {
  if (!site || !name) return UNREADABLE_OPERATION;
  *name = (struct hl_operation_name){};
  __u32 position = site->first_argument;
  const struct hl_argument* text = bpf_map_lookup_elem(&arguments, &position);
  __u64 address = 0;
  if (!text || !read_argument(registers, position++, &address)) return UNREADABLE_OPERATION;
  if (address == 0) return OTHER_OPERATION;

  if (text->role == HL_COUNTED_TEXT) {
    __u64 length = 0;
    if (!read_argument(registers, position++, &length)) return UNREADABLE_OPERATION;
    __u64 size = length >= HL_OPERATION_BYTES ? HL_OPERATION_BYTES - 1 : length;
    barrier_var(size);
    if (size >= HL_OPERATION_BYTES || !read_memory(name->bytes, (__u32)size, address))
      return UNREADABLE_OPERATION;
  } else if (copy_string(name->bytes, HL_OPERATION_BYTES, address) < 0) {
    return UNREADABLE_OPERATION;
  }
  for (__u32 done = 0; done < HL_MAX_PREFIXES && done < site->prefix_count; ++done) {
    if (starts_with(name, position + done)) return GC_OPERATION;
  }
  return OTHER_OPERATION;
}

/* Returns true if the caller must make the operation's row, and pass it to label_pause. */
VERIFIED_ONCE int take_operation(registers_t* registers, const struct hl_site* site,
                                 __u32 subject) {
  struct hl_pause* pause = pause_of(subject);
  /* A runtime also has operations that stop nothing. */
  if (!site || !pause || pause->start_ns == 0 || pause->is_gc) return false;
  const int kind = read_operation(registers, site, &pause->latest_operation);
  const bool is_first = !pause->has_operation;
  if (is_first) pause->stopped_ns = clock_ns();
  if (is_first || kind == GC_OPERATION) pause->operation = pause->latest_operation;
  pause->has_operation = true;
  pause->is_gc = kind == GC_OPERATION;
  if (kind == UNREADABLE_OPERATION) COUNT_LOSS(subject, unreadable);
  if (is_first) pause->row = HL_NO_ROW;
  return is_first && kind == OTHER_OPERATION && site->pause_kinds & HL_VM_PAUSES;
}

static __always_inline void label_pause(__u32 subject, __u64 row) {
  struct hl_pause* pause = pause_of(subject);
  if (pause) pause->row = row;
}

/* `key` is that of the draft, if the operation's name is streamed. */
VERIFIED_ONCE int end_pause(const struct hl_site* site, struct hl_span_key* key, __u64 told_ns) {
  if (!site || !key) return 0;
  __u64 now_ns = clock_ns();
  const __u32 subject = key->subject;
  struct hl_losses* entry = bpf_map_lookup_elem(&losses, &subject);
  if (!entry) return 0;
  struct hl_pause* pause = &entry->pause;
  const __u64 start_ns = pause->start_ns;
  pause->start_ns = 0;
  if (start_ns == 0) {
    if (!pause->has_begun && entry->cut_pauses == 0) entry->cut_pause_end_ns = now_ns;
    __sync_fetch_and_add(&entry->cut_pauses, 1);
    return 0;
  }
  if (!(site->pause_kinds & (pause->is_gc ? HL_GC_PAUSES : HL_VM_PAUSES))) return 0;
  if (pause->is_gc) {
    key->event = pause->gc_event;
    pause->row = HL_LABELS_MARK;
  }
  if (pause->row == HL_NO_ROW) return 0; /* the operation has counted this loss */

  const struct hl_row_key row_key = {
      .labels = pause->row, .subject = key->subject, .event = key->event};
  struct hl_row* row = find_or_add(&rows, &row_key, &empty_row);
  if (!row) {
    COUNT_LOSS(key->subject, map_full);
    return 0;
  }
  if (told_ns != 0) now_ns = start_ns + told_ns;
  const __u64 duration_ns = now_ns - start_ns;
  record_duration(row, &row_key, duration_ns, duration_ns);
  if (duration_ns >= HL_SLOW_PAUSE_NS)
    send_slow_pause(key, start_ns, duration_ns, pause, stack_of_hit());
  if (!is_streamed(site) || !is_long_enough(site, duration_ns)) return 0;
  return has_fields(site) && pause->row != HL_LABELS_MARK
             ? send_draft(key, start_ns, now_ns, 0)
             : send_without_fields(key, start_ns, now_ns, 0);
}

VERIFIED_ONCE int begin_pause(const struct hl_site* site, const struct hl_span_key* key) {
  struct hl_pause* pause = key ? pause_of(key->subject) : NULL;
  if (!site || !pause) return 0;
  if (pause->start_ns != 0) COUNT_LOSS(key->subject, cut_pauses);
  const __u64 now_ns = clock_ns();
  __builtin_memset(pause, 0, sizeof *pause);
  pause->row = HL_LABELS_MARK;
  pause->gc_event = site->event;
  pause->has_begun = true;
  pause->start_ns = now_ns;
  return note_pause_begin(key, now_ns);
}

static __always_inline bool is_of_pause(const struct hl_site* site) {
  return site->pause_kinds != 0;
}

/* Returns as take_operation does. */
static __always_inline bool advance_pause(registers_t* registers, const struct hl_site* site,
                                          struct hl_span_key* key) {
  if (site->action == HL_PAUSE_OPERATION) return take_operation(registers, site, key->subject);
  if (site->action == HL_PAUSE_BEGIN) {
    begin_pause(site, key);
  } else if (site->action == HL_PAUSE_END) {
    __u64 told_ns = told_duration(registers, site);
    const struct hl_pause* pause = has_stack(site, HL_PAUSE_STACK) ? pause_of(key->subject) : NULL;
    if (pause && pause->start_ns != 0) {
      if (told_ns == 0) told_ns = clock_ns() - pause->start_ns; /* without the time of the walk */
      take_stack(registers, site, key->subject, told_ns);
    }
    end_pause(site, key, told_ns);
  } else {
    struct hl_pause* pause = pause_of(key->subject);
    if (pause) pause->start_ns = 0;
  }
  return false;
}
