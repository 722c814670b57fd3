#include "launch/audit/variable.h"

#include "launch/audit/system.h"

bool hl_is_audit_library(const char* item, size_t length) {
  const size_t name_length = length_of(HL_AUDIT_LIBRARY_NAME);
  return length >= name_length &&
         after_prefix(item + length - name_length, HL_AUDIT_LIBRARY_NAME) != NULL;
}

void hl_remove_library(char* list) {
  char* const old_end = list + length_of(list);
  char* end = list;
  bool is_first = true;
  for (const char *item = list, *next = NULL; item != NULL; item = next) {
    const size_t length = item_length(item, ':');
    next = next_item(item, ':');
    if (hl_is_audit_library(item, length)) continue;
    end = append_part(append(end, is_first ? "" : ":"), item, length);
    is_first = false;
  }
  while (end < old_end) *end++ = 0;
}

size_t hl_room_for_copy(char* const* environment) {
  const char* list = value_of(environment, HL_AUDITORS);
  for (const char* item = list; item != NULL; item = next_item(item, ':')) {
    if (hl_is_audit_library(item, item_length(item, ':')))
      return count_entries(environment) + 2 + (sizeof HL_AUDITORS + length_of(list)) / sizeof list;
  }
  return 0;
}

char* const* hl_without_library(char* const* environment, char** room) {
  char* const* old_entry = find_variable(environment, HL_AUDITORS);
  if (old_entry == NULL) return environment;
  char* const new_entry = (char*)(room + count_entries(environment) + 1);
  *append(new_entry, *old_entry) = 0;
  char* const list = new_entry + length_of(HL_AUDITORS);
  hl_remove_library(list);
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
