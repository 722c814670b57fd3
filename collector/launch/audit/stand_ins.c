#include "launch/audit/stand_ins.h"

#include "launch/audit/objects.h"
#include "launch/audit/restart.h"
#include "launch/audit/runtimes.h"
#include "launch/audit/spawning.h"
#include "launch/audit/system.h"

static const struct stand_in* const lists[] = {spawning_stand_ins, runtime_stand_ins, NULL};

static void** real_of(const struct stand_in* entry) { return entry->real; }

bool find_real_functions(const struct link_map* object) {
  const char* file_name = last_name_in(object->l_name);
  bool has_any = false;
  for (const struct stand_in* const* list = lists; *list != NULL; ++list) {
    for (const struct stand_in* entry = *list; entry->name != NULL; ++entry) {
      if (!equals(entry->library, file_name)) continue;
      *real_of(entry) = find_symbol(object, entry->name);
      has_any = true;
    }
  }
  return has_any;
}

void* choose_function(const struct link_map* caller, void* address) {
  for (const struct stand_in* const* list = lists; *list != NULL; ++list) {
    for (const struct stand_in* entry = *list; entry->name != NULL; ++entry) {
      if (*real_of(entry) == address && address != NULL && entry->replacement != NULL &&
          (entry->is_for == NULL || entry->is_for(caller)))
        return (void*)(uintptr_t)entry->replacement;
    }
  }
  return address;
}

static bool has_stand_in(const char* name) {
  for (const struct stand_in* const* list = lists; *list != NULL; ++list) {
    for (const struct stand_in* entry = *list; entry->name != NULL; ++entry) {
      if (equals(entry->name, name)) return true;
    }
  }
  return false;
}

/* The one that the loader will bind a lazy slot to. */
static void* first_definition(const struct link_map* object, const char* name) {
  while (object->l_prev != NULL) object = object->l_prev;
  void* found = NULL;
  for (; object != NULL && found == NULL; object = object->l_next)
    found = find_symbol(object, name);
  return found;
}

static void redirect(const struct link_map* object, struct import import) {
  void* function = import.is_lazy && has_stand_in(import.name)
                       ? first_definition(object, import.name)
                       : *import.slot;
  void* chosen = choose_function(object, function);
  if (chosen != function) write_slot(import.slot, chosen, auxiliary_value(AT_PAGESZ));
}

void redirect_imports(const struct link_map* object, bool with_plt) {
  for_each_import(object, with_plt, redirect);
}
