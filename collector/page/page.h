// --html: a report as one page that needs no network.
#pragma once

#include "report/sink.h"
#include "report/snapshot.h"

namespace hookline {

void write_page(const Snapshot& snapshot, const Sink& sink);

}  // namespace hookline
