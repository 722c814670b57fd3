#include "launch/audit/variable.h"

#include "launch/audit/system.h"

#define AFTER_SIGN "PLATFORM/" HL_AUDIT_LIBRARY_NAME

static bool ends_with(const char* item, size_t length, const char* end) {
  const size_t end_length = length_of(end);
  return length >= end_length && after_prefix(item + length - end_length, end) != NULL;
}

bool hl_is_audit_library(const char* item, size_t length) {
  return ends_with(item, length, HL_AUDIT_LIBRARY_NAME);
}

static bool needs_other_sign(const char* item, size_t length, enum hl_form form) {
  return ends_with(item, length, form == HL_PLAIN ? "/$" AFTER_SIGN : "/_" AFTER_SIGN);
}

void hl_rewrite_list(char* list, enum hl_form form) {
  char* const old_end = list + length_of(list);
  char* end = list;
  bool is_first = true;
  for (const char *item = list, *next = NULL; item != NULL; item = next) {
    const size_t length = item_length(item, ':');
    next = next_item(item, ':');
    if (form == HL_WITHHELD && hl_is_audit_library(item, length)) continue;
    end = append_part(append(end, is_first ? "" : ":"), item, length);
    is_first = false;
    if (needs_other_sign(end - length, length, form))
      *(end - sizeof AFTER_SIGN) = form == HL_PLAIN ? '_' : '$';
  }
  while (end < old_end) *end++ = 0;
}

size_t hl_room_to_rewrite(char* const* environment, enum hl_form form) {
  const char* list = value_of(environment, HL_AUDITORS);
  for (const char* item = list; item != NULL; item = next_item(item, ':')) {
    const size_t length = item_length(item, ':');
    if (form == HL_WITHHELD ? hl_is_audit_library(item, length)
                            : needs_other_sign(item, length, form))
      return count_entries(environment) + 2 + (sizeof HL_AUDITORS + length_of(list)) / sizeof list;
  }
  return 0;
}

char* const* hl_rewrite(char* const* environment, enum hl_form form, char** room) {
  char* const* old_entry = find_variable(environment, HL_AUDITORS);
  if (old_entry == NULL) return environment;
  char* const new_entry = (char*)(room + count_entries(environment) + 1);
  *append(new_entry, *old_entry) = 0;
  char* const list = new_entry + length_of(HL_AUDITORS);
  hl_rewrite_list(list, form);
  char** next = room;
  for (char* const* entry = environment; *entry != NULL; ++entry) {
    if (entry != old_entry) {
      *next++ = *entry;
    } else if (*list != 0) {
      *next++ = new_entry;
    }
  }
  *next = NULL;
  return room;
}
