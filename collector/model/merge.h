// Joins what two paths counted in one process.
#pragma once

#include <vector>

#include "model/snapshot.h"

namespace hookline {

// Adds up the rows of equal name and labels, drops an event's row of zero if it has another, and
// puts them in a report's order.
void consolidate(std::vector<Row>& rows);

// Adds the rows, the losses and the call paths. The rest of `into` stays.
void merge(ProcessReport& into, ProcessReport more);

}  // namespace hookline
