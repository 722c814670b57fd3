#include "base/error.h"
#include "cli/commands.h"

namespace hookline {

int report_command(const ReportOptions&) { throw Error{"this build has no report"}; }

}  // namespace hookline
