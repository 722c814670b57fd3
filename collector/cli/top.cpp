#include "base/error.h"
#include "cli/commands.h"

namespace hookline {

int top_command(const TopOptions&) { throw Error{"this build has no top"}; }

}  // namespace hookline
