// The notices that follow from the finished counts.
#pragma once

#include <map>
#include <set>
#include <string>

#include "adapters/selection.h"
#include "kernel/features.h"
#include "model/notices.h"
#include "model/observation.h"
#include "session/subject.h"

namespace hookline {

Notice describe_end_before_attach(int pid);

// Names what the kernel lacks, where that may have cost this process events.
void explain_kernel_limits(Observation& seen, const KernelFeatures& features, hl_scope_kind scope);

// Says why a report is empty, or why part of the selection found nothing. If the processes were
// watched from their start, a count of zero is a result and needs no explanation.
void explain_silence(const Snapshot& snapshot, const Selection& selection,
                     const std::set<std::string>& offered, bool is_from_start, Notices& notices);

}  // namespace hookline
