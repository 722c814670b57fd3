/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends events that have been counted to the collector, one record each.
 *
 * A span is sent when it ends, so a short one costs the ring nothing. Its begin's strings may be
 * gone by then, so they wait in a draft, under the span's own key. Nothing here wakes the
 * collector, which would cost the target an interrupt: it polls. */
#pragma once

#include "operands.bpf.h"
#include "tasks.bpf.h"
#include "walks.bpf.h"

/* The collector sizes these two. */
HASH_MAP(drafts, struct hl_span_key, struct hl_record, 1);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 4096);
} records SEC(".maps");

const volatile __u64 ring_bytes = 0; /* 0 without a stream */
const volatile __u8 streams_fields = false;
const volatile __u64 shortest_span_ns = 0;

__u8 has_had_gaps = false;

static const struct hl_record empty_record;

static __always_inline bool is_streamed(const struct hl_site* site) {
  return ring_bytes != 0 && site->flags & HL_STREAMED;
}

static __always_inline bool has_fields(const struct hl_site* site) {
  return streams_fields && site->flags & HL_HAS_FIELDS;
}

static __always_inline bool is_long_enough(const struct hl_site* site, __u64 duration_ns) {
  return site->flags & HL_AT_ANY_LENGTH || duration_ns >= shortest_span_ns;
}

/* Returns the field's tag. */
static __always_inline __u16 copy_text(struct hl_record* record, __u64 address, __s64 length) {
  if (address == 0) return 0;
  __u64 used = record->head.field_bytes;
  barrier_var(used);
  if (used >= HL_FIELD_TEXT_BYTES) return HL_FIELD_CUT;
  barrier_var(used); /* an older verifier must see the bound before the address is made */
  char* into = record->fields + used + sizeof(__u16);
  __u64 room = HL_FIELD_TEXT_BYTES - used;
  barrier_var(room);
  if (room > HL_MAX_TEXT) room = HL_MAX_TEXT;
  barrier_var(room);
  if (length == NOT_COUNTED) {
    const __u32 size = (__u32)room + 2; /* a byte that shows whether it goes on, and the NUL */
    length = copy_string(into, size, address);
    if (length < 0) return HL_FIELD_UNREADABLE;
  } else {
    __u64 size = (__u64)length > room ? room : (__u64)length;
    barrier_var(size);
    if (size > HL_MAX_TEXT || !read_memory(into, (__u32)size, address)) return HL_FIELD_UNREADABLE;
  }
  return (__u64)length > room ? (__u16)room | HL_FIELD_CUT : (__u16)length;
}

/* Returns how many arguments it took. */
VERIFIED_ONCE int add_field(registers_t* registers, __u32 position, struct hl_record* record) {
  const struct hl_argument* argument = bpf_map_lookup_elem(&arguments, &position);
  if (!streams_fields || !argument || !record) return 1;
  const bool is_counted = argument->role == HL_COUNTED_TEXT;
  __u64 value = 0;
  __u64 length = (__u64)NOT_COUNTED;
  const bool is_readable =
      read_argument(registers, position, &value) &&
      (!is_counted || (read_argument(registers, position + 1, &length) && (__s64)length >= 0));

  __u64 used = record->head.field_bytes;
  barrier_var(used);
  if (used > HL_FIELD_BYTES - sizeof(__u16) - sizeof value) return 1;
  char* field = record->fields + used;
  __u16 tag = HL_FIELD_UNREADABLE;
  if (is_readable && argument->role == HL_NUMBER) {
    tag = sizeof value;
    *(__u64*)(field + sizeof tag) = value;
  } else if (is_readable) {
    tag = copy_text(record, value, (__s64)length);
  }
  *(__u16*)field = tag;
  record->head.field_bytes = (__u16)(used + sizeof tag + (tag & HL_FIELD_LENGTH));
  return is_counted ? 2 : 1;
}

VERIFIED_ONCE int add_fields(registers_t* registers, const struct hl_site* site,
                             struct hl_record* record) {
  if (!streams_fields || !site) return 0;
  __u32 position = site->first_argument + site->first_field;
  for (__u32 done = 0; done < HL_MAX_VALUES && done < site->field_count; ++done)
    position += (__u32)add_field(registers, position, record);
  return 0;
}

/* If there is no room for it, the loss shows when the event is to be sent. */
VERIFIED_ONCE int make_draft(registers_t* registers, const struct hl_site* site,
                             const struct hl_span_key* span_key) {
  if (!streams_fields || !span_key) return 0;
  const struct hl_span_key key = *span_key;
  struct hl_record* draft = find_or_add(&drafts, &key, &empty_record);
  if (!draft) return 0;
  draft->head.field_bytes = 0;
  return add_fields(registers, site, draft);
}

static __always_inline void widen_gap(__u32 subject, __u64 now_ns) {
  struct hl_losses* lost = bpf_map_lookup_elem(&losses, &subject);
  if (!lost) return;
  has_had_gaps = true;
  if (lost->gap.events == 0) lost->gap.from_ns = now_ns;
  lost->gap.until_ns = now_ns;
  __sync_fetch_and_add(&lost->gap.events, 1);
  __sync_fetch_and_add(&lost->ring_full, 1);
}

/* Returns false while the subject's gap goes on. It ends only when the ring is half empty, so a
 * slow reader gets a few long gaps with whole stretches between them. */
static __always_inline bool close_gap(__u32 subject) {
  struct hl_losses* lost = has_had_gaps ? bpf_map_lookup_elem(&losses, &subject) : NULL;
  if (!lost || lost->gap.events == 0) return true;
  if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > ring_bytes / 2) return false;
  struct hl_gap* gap = bpf_ringbuf_reserve(&records, sizeof *gap, 0);
  if (!gap) return false;
  *gap = lost->gap;
  gap->subject = subject;
  gap->events = __sync_lock_test_and_set(&lost->gap.events, 0);
  bpf_ringbuf_submit(gap, BPF_RB_NO_WAKEUP);
  return true;
}

/* `coroutine` is 0, here and below, unless the event is a call that ran on one. */
static __always_inline bool output(struct hl_record_head* head, __u64 size,
                                   const struct hl_span_key* key, __u64 coroutine) {
  head->subject = key->subject;
  head->event = key->event;
  head->stack = stack_of_hit();
  head->thread =
      in_first_namespace ? (__u32)bpf_get_current_pid_tgid() : visible_tid(bpf_get_current_task());
  if (coroutine != 0) head->thread = hl_track_of(coroutine);
  bpf_get_current_comm(head->thread_name, sizeof head->thread_name);
  return close_gap(key->subject) && bpf_ringbuf_output(&records, head, size, BPF_RB_NO_WAKEUP) == 0;
}

VERIFIED_ONCE int send_without_fields(const struct hl_span_key* key, __u64 start_ns, __u64 now_ns,
                                      __u64 coroutine) {
  if (ring_bytes == 0 || !key) return 0;
  struct hl_record_head head = {.start_ns = start_ns, .end_ns = now_ns};
  if (!output(&head, sizeof head, key, coroutine)) widen_gap(key->subject, now_ns);
  return 0;
}

VERIFIED_ONCE int extend_draft(registers_t* registers, const struct hl_site* site,
                               const struct hl_span_key* span_key) {
  if (!streams_fields || !span_key) return 0;
  const struct hl_span_key key = *span_key;
  struct hl_record* draft = bpf_map_lookup_elem(&drafts, &key);
  return draft ? add_fields(registers, site, draft) : 0;
}

VERIFIED_ONCE int send_draft(const struct hl_span_key* span_key, __u64 start_ns, __u64 now_ns,
                             __u64 coroutine) {
  if (!streams_fields || !span_key) return 0;
  const struct hl_span_key key = *span_key;
  struct hl_record* draft = bpf_map_lookup_elem(&drafts, &key);
  if (draft) {
    draft->head.start_ns = start_ns;
    draft->head.end_ns = now_ns;
    __u64 size = sizeof draft->head + draft->head.field_bytes;
    barrier_var(size);
    if (size <= sizeof *draft && output(&draft->head, size, &key, coroutine)) return 0;
  }
  widen_gap(key.subject, now_ns);
  return 0;
}

static __always_inline void drop_draft(const struct hl_site* site, const struct hl_span_key* key) {
  if (has_fields(site)) bpf_map_delete_elem(&drafts, key);
}

/* For an event that is no span, the two times are one. */
static __always_inline void send_event(registers_t* registers, const struct hl_site* site,
                                       const struct hl_span_key* key, __u64 start_ns, __u64 now_ns,
                                       __u64 coroutine) {
  const bool is_span = site->action != HL_COUNT || site->flags & HL_HAS_DURATION;
  if (!is_span || is_long_enough(site, now_ns - start_ns)) {
    if (has_fields(site) && site->action == HL_END && site->field_count != 0)
      extend_draft(registers, site, key);
    has_fields(site) ? send_draft(key, start_ns, now_ns, coroutine)
                     : send_without_fields(key, start_ns, now_ns, coroutine);
  }
  drop_draft(site, key);
}
