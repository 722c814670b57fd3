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

static void* choose(const struct link_map* caller, void* address, const char* unbound_name) {
  for (const struct stand_in* const* list = lists; *list != NULL; ++list) {
    for (const struct stand_in* entry = *list; entry->name != NULL; ++entry) {
      const bool matches =
          *real_of(entry) == address ||
          (unbound_name != NULL && entry->is_for != NULL && equals(entry->name, unbound_name));
      if (matches && *real_of(entry) != NULL && entry->replacement != NULL &&
          (entry->is_for == NULL || entry->is_for(caller)))
        return (void*)(uintptr_t)entry->replacement;
    }
  }
  return address;
}

void* choose_function(const struct link_map* caller, void* address) {
  return choose(caller, address, NULL);
}

/* A lazy slot does not yet show which function it will lead to. It is taken by its name only for a
 * runtime's own stand-ins, since libraries wrap exec much more often than they wrap those. */
static void redirect(const struct link_map* object, struct import import) {
  void* chosen = choose(object, *import.slot, import.is_lazy ? import.name : NULL);
  if (chosen != *import.slot) write_slot(import.slot, chosen, auxiliary_value(AT_PAGESZ));
}

void redirect_imports(const struct link_map* object, bool with_plt) {
  for_each_import(object, with_plt, redirect);
}
