#include "launch/audit/launchers.h"

#include "launch/audit/checkpoint_protocol.h"
#include "launch/audit/system.h"

#define PLAIN_LAUNCHERS "catatonit,docker-init,dumb-init,gosu,su-exec,tini,tini-static,uv,uvx"

bool hl_is_plain_launcher(const char* path) {
  return has_item(PLAIN_LAUNCHERS, last_name_in(path));
}

bool hl_is_named_launcher(const char* path, char* const* environment) {
  return has_item(value_of(environment, HL_LAUNCHERS_VARIABLE "="), last_name_in(path));
}
