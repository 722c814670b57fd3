// Gets the bridge in python/ into each Python under the command that needs it.
#pragma once

#include "launch/environment.h"
#include "adapters/selection.h"

namespace hookline {

// A wrapper hides whether a Python will start, so every command gets the offer, and each
// interpreter decides for itself. Where it comes to nothing, the report's notices say so.
// Without the audit library, the offer has to be in PYTHONPATH itself.
void offer_python_bridge(Environment& environment, const Selection& selection, bool has_bpf,
                         bool may_audit);

}  // namespace hookline
