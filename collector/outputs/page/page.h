// --html: a report, or a comparison of two, as one page that needs no network.
#pragma once

#include "base/sink.h"
#include "model/snapshot.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

void write_page(const Snapshot& snapshot, const Sink& sink);
void write_comparison_page(const Comparison& comparison, const Sink& sink);

}  // namespace hookline
