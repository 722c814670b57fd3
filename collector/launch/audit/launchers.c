#include "launch/audit/launchers.h"

#include "launch/audit/system.h"
#include "launch/checkpoint_protocol.h"

#define PLAIN_LAUNCHERS "catatonit,docker-init,dumb-init,gosu,su-exec,tini,tini-static,uv,uvx"

static bool is_listed(const char* path, const char* list) {
  const char* name = last_name_in(path);
  for (const char* item = list; item != NULL && *name != 0; item = next_item(item, ',')) {
    if (after_prefix(item, name) == item + item_length(item, ',')) return true;
  }
  return false;
}

bool hl_is_plain_launcher(const char* path) { return is_listed(path, PLAIN_LAUNCHERS); }

bool hl_is_named_launcher(const char* path, char* const* environment) {
  return is_listed(path, value_of(environment, HL_LAUNCHERS_VARIABLE "="));
}
