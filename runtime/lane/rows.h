/* Hooks, and their rows by the values of their labels. The process has one of each, so the number
 * of threads has no bearing on how many there can be. */
#ifndef HKL_ROWS_H
#define HKL_ROWS_H

#include "table.h"

/* The key of a hook in the shared table. Two hooks have the same one in every module. */
enum { HKL_METHOD_KEY = 1, HKL_SWITCH_KEY };

/* These three count the rows of one hook. */
#define HKL_MAX_ROWS 100000U
/* Of a hook that is not hot, such as a runtime's collectors. */
#define HKL_ESSENTIAL_ROWS 16U
/* A hook with more has flooded the lane by itself, and would flood the kernel's table too. */
#define HKL_ROWS_WORTH_A_TRAP 4096U

/* What the lane does with a field. */
enum hkl_role { HKL_LABEL, HKL_AMOUNT, HKL_LEVEL, HKL_ROLES };

struct hkl_field {
  uint8_t type;
  uint8_t word; /* within its part */
  uint8_t sum;  /* an amount's number among those of both parts */
};

struct hkl_fields {
  uint8_t count;
  struct hkl_field at[HOOKLINE_MAX_ARGUMENTS];
};

#define HKL_FOR_EACH_FIELD(field, list) \
  for (const struct hkl_field* field = (list).at; field != (list).at + (list).count; ++field)

struct hkl_hook {
  struct hkl_entry entry;
  uint32_t rows;
  uint8_t flags; /* hookline_hook_flag bits */
  uint8_t sums;
  bool is_standard;                       /* its provider is vm */
  struct hkl_fields fields[2][HKL_ROLES]; /* by hookline_part */
};

struct hkl_row {
  struct hkl_entry entry;
  enum hkl_need details;  /* how much its tallies matter */
  struct hkl_path* paths; /* of a method: the tallies that are found by a name's address */
  struct hkl_row* next_with_paths;
};

static uint64_t hkl_keys_made = HKL_SWITCH_KEY;

/* A module that is loaded again gets new keys, even at its old address. */
HKL_COLD uint64_t hkl_new_key(const struct hookline_record* record) {
  static const char method[] = "\1vm\0method\0\n\0name";
  static const char switch_stack[] = "\1vm\0switch_stack\0\5\0id";
  const char* schema = hkl_schema_of(record);
  const size_t size = record->size - sizeof *record - 1;
  if ((*schema & HOOKLINE_HOOK_SPAN) != 0) {
    if (size >= sizeof method && memcmp(schema + 1, method, sizeof method) == 0)
      return HKL_METHOD_KEY;
  } else if (size >= sizeof switch_stack &&
             memcmp(schema + 1, switch_stack, sizeof switch_stack) == 0) {
    return HKL_SWITCH_KEY;
  }
  return HKL_ADD(hkl_keys_made, 1);
}

HKL_INLINE bool hkl_is_text(int type) {
  return type == HOOKLINE_TYPE_STRING || type == HOOKLINE_TYPE_C_STRING ||
         type == HOOKLINE_TYPE_SYMBOL;
}

/* The schema is the compiler's own work, so it needs no checks. */
HKL_COLD void hkl_read_schema(struct hkl_hook* hook, const char* schema) {
  uint8_t next_word[2] = {0, 0};
  hook->flags = (uint8_t)*schema++;
  int left = (uint8_t)*schema++;
  hook->is_standard = strcmp(schema, "vm") == 0;
  for (schema += strlen(schema) + 1; left > 0; --left) {
    schema += strlen(schema) + 1;
    const uint8_t type = (uint8_t)*schema++;
    const uint8_t flags = (uint8_t)*schema++;
    const bool at_end = (flags & HOOKLINE_FIELD_AT_END) != 0;
    const struct hkl_field field = {type, next_word[at_end], hook->sums};
    const bool has_role[HKL_ROLES] = {
        (flags & HOOKLINE_FIELD_LABEL) != 0 ||
            (hkl_is_text(type) && (flags & HOOKLINE_FIELD_NO_LABEL) == 0),
        type == HOOKLINE_TYPE_AMOUNT, type == HOOKLINE_TYPE_LEVEL};
    for (int role = 0; role < HKL_ROLES; ++role) {
      struct hkl_fields* list = &hook->fields[at_end][role];
      if (has_role[role]) list->at[list->count++] = field;
    }
    next_word[at_end] = (uint8_t)(field.word + HOOKLINE_TYPE_WORDS(type));
    if (type == HOOKLINE_TYPE_AMOUNT) ++hook->sums;
  }
}

HKL_INLINE bool hkl_is_hot(const struct hkl_hook* hook) {
  return (hook->flags & HOOKLINE_HOOK_HOT) != 0;
}

HKL_COLD struct hkl_row* hkl_overflow_row(struct hkl_thread* thread, struct hkl_hook* hook) {
  struct hkl_entry* row = hkl_find_shared(hook, hkl_key_of(HOOKLINE_LANE_OVERFLOW_ROW, 0));
  if (row != NULL) return (struct hkl_row*)row;
  row = hkl_begin_entry(thread, HKL_ESSENTIAL, &hook->entry, HOOKLINE_LANE_OVERFLOW_ROW, 0,
                        sizeof(struct hkl_row), sizeof(struct hookline_lane_record));
  if (row == NULL) return NULL;
  ((struct hkl_row*)row)->details = HKL_ESSENTIAL;
  return (struct hkl_row*)hkl_finish_entry(thread, row);
}

HKL_INLINE bool hkl_is_overflow(const struct hkl_row* row) { return row->entry.key % 2 == 0; }

HKL_COLD struct hkl_hook* hkl_make_hook(struct hkl_thread* thread, uint64_t key,
                                        const struct hookline_record* record) {
  const size_t size = record->size - sizeof *record;
  struct hkl_entry* hook = hkl_begin_entry(thread, HKL_ESSENTIAL, NULL, HOOKLINE_LANE_HOOK, 0,
                                           hkl_round_up(sizeof(struct hkl_hook), sizeof(uint64_t)),
                                           sizeof(struct hookline_lane_record) + size);
  if (hook == NULL) return NULL;
  hook->key = key;
  memcpy((struct hookline_lane_record*)hook->record + 1, hkl_schema_of(record), size);
  hkl_read_schema((struct hkl_hook*)hook, hkl_schema_of(record));
  return (struct hkl_hook*)hkl_finish_entry(thread, hook);
}

/* This and the functions for rows give null when the lane is full. */
HKL_INLINE struct hkl_hook* hkl_hook_for(struct hkl_thread* thread, uint64_t key,
                                         const struct hookline_record* record) {
  struct hkl_entry* hook = hkl_find_shared(NULL, key);
  return hook != NULL ? (struct hkl_hook*)hook : hkl_make_hook(thread, key, record);
}

/* One byte past the limit says that the text goes on. */
HKL_INLINE size_t hkl_length_of(const struct hkl_field* field, const uint64_t* words) {
  if (words[field->word] == 0) return 0;
  return field->type == HOOKLINE_TYPE_STRING
             ? hkl_min(words[field->word + 1], HOOKLINE_LANE_MAX_TEXT + 1)
             : hkl_strnlen((const char*)words[field->word], HOOKLINE_LANE_MAX_TEXT + 1);
}

HKL_INLINE uint64_t hkl_mix(uint64_t hash, uint64_t word) {
  const hkl_uint128 product = (hkl_uint128)(hash ^ word) * UINT64_C(0xd6e8feb86659fd93);
  return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* The last word of a text may overlap the one before. */
HKL_INLINE uint64_t hkl_mix_text(uint64_t hash, const char* text, size_t size) {
  uint64_t word = 0;
  if (size < sizeof word) {
    while (size > 0) word = word << 8 | (unsigned char)text[--size];
    return hkl_mix(hash, word);
  }
  for (const char* last = text + size - sizeof word;; text += sizeof word) {
    memcpy(&word, text < last ? text : last, sizeof word);
    hash = hkl_mix(hash, word);
    if (text >= last) return hash;
  }
}

HKL_APART uint64_t hkl_key_of_labels(const struct hkl_fields* labels, const uint64_t* words) {
  uint64_t hash = HKL_ADDRESS(labels) * HKL_GOLDEN;
  HKL_FOR_EACH_FIELD(field, *labels) {
    const uint64_t word = words[field->word];
    const size_t length = hkl_is_text(field->type) ? hkl_length_of(field, words) : 0;
    hash = hkl_is_text(field->type) ? hkl_mix_text(hkl_mix(hash, length), (const char*)word,
                                                   hkl_min(length, HOOKLINE_LANE_MAX_TEXT))
                                    : hkl_mix(hash, word);
  }
  return hash | 1;
}

HKL_COLD struct hkl_row* hkl_make_row(struct hkl_thread* thread, struct hkl_hook* hook,
                                      const struct hkl_row* begin, uint64_t key,
                                      const uint64_t* words) {
  const struct hkl_fields* labels = &hook->fields[begin != NULL][HKL_LABEL];
  const uint32_t rows = HKL_PEEK(hook->rows);
  const bool is_essential = rows < (hkl_is_hot(hook) ? 1 : HKL_ESSENTIAL_ROWS);
  if (rows >= HKL_MAX_ROWS) return NULL;
  /* Another thread may be changing a text, so it is measured once. */
  size_t lengths[HOOKLINE_MAX_ARGUMENTS];
  size_t bytes = sizeof(struct hookline_lane_record);
  for (size_t index = 0; index < labels->count; ++index) {
    lengths[index] =
        hkl_is_text(labels->at[index].type) ? hkl_length_of(&labels->at[index], words) : 0;
    bytes += 8 + hkl_round_up(hkl_min(lengths[index], HOOKLINE_LANE_MAX_TEXT), 8);
  }
  struct hkl_row* row = (struct hkl_row*)hkl_begin_entry(
      thread,
      is_essential       ? HKL_ESSENTIAL
      : hkl_is_hot(hook) ? HKL_HOT_ROW
                         : HKL_ROW,
      begin != NULL ? &begin->entry : &hook->entry,
      begin != NULL ? HOOKLINE_LANE_END_ROW : HOOKLINE_LANE_ROW, 0, sizeof *row, bytes);
  if (row == NULL) return NULL;
  row->entry.key = key;
  row->details = hkl_is_hot(hook) ? HKL_HOT_DETAIL : is_essential ? HKL_ESSENTIAL : HKL_DETAIL;
  uint64_t* at = (uint64_t*)(void*)((struct hookline_lane_record*)row->entry.record + 1);
  for (size_t index = 0; index < labels->count; ++index) {
    const uint64_t word = words[labels->at[index].word];
    const size_t kept = hkl_min(lengths[index], HOOKLINE_LANE_MAX_TEXT);
    *at++ = hkl_is_text(labels->at[index].type) ? lengths[index] : word;
    if (kept != 0) memcpy(at, (const char*)word, kept);
    at += (kept + 7) / 8;
  }
  HKL_ADD(hook->rows, 1);
  return (struct hkl_row*)hkl_finish_entry(thread, &row->entry);
}

/* With `begin`, the row for the labels that come with a span's end. */
HKL_APART struct hkl_row* hkl_labelled_row(struct hkl_thread* thread, struct hkl_hook* hook,
                                           const struct hkl_row* begin, const uint64_t* words) {
  const uint64_t key = hkl_key_of_labels(&hook->fields[begin != NULL][HKL_LABEL], words);
  struct hkl_entry* row = hkl_find_shared(begin != NULL ? &begin->entry : &hook->entry, key);
  return row != NULL ? (struct hkl_row*)row : hkl_make_row(thread, hook, begin, key, words);
}

/* Whether a collector probes the hook's twin site, and so gets the events that the lane refuses. */
HKL_INLINE bool hkl_can_trap(const struct hookline_record* record) {
  return HKL_PEEK(hkl_gate_of(record)->lane) != 0;
}

/* A trap keeps the event's labels, which the overflow row would lose. */
HKL_INLINE struct hkl_row* hkl_row_for(struct hkl_thread* thread, struct hkl_hook* hook,
                                       const uint64_t* words,
                                       const struct hookline_record* record) {
  struct hkl_row* row = hkl_labelled_row(thread, hook, NULL, words);
  if (HKL_LIKELY(row != NULL)) return row;
  return HKL_PEEK(hook->rows) < HKL_ROWS_WORTH_A_TRAP && hkl_can_trap(record)
             ? NULL
             : hkl_overflow_row(thread, hook);
}

/* The token of a span whose begin is counted, but that has found no place to wait for its end. */
HKL_COLD uint64_t hkl_dropped_token(void) {
  return HKL_ADD(hkl_keys_made, 1) * 64 | HKL_TOKEN_IS_DROPPED | HOOKLINE_TOKEN_IN_LANE;
}

/* For an event that the lane cannot count. Returns its token, which is 0 if it can trap instead. */
HKL_COLD uint64_t hkl_refuse(const struct hookline_record* record) {
  struct hookline_lane_header* header = hkl_memory->header;
  if (!hkl_can_trap(record)) {
    HKL_ADD(header->uncounted, 1);
    return hkl_dropped_token();
  }
  if ((HKL_PEEK(hkl_gate_of(record)->listeners) & HOOKLINE_GATE_LEASED) != 0)
    HKL_ADD(header->left_to_twin, 1);
  return 0;
}

#endif
