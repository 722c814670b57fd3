// The parts of a page's data that say why: verdicts, memory over time, call paths and stacks.
#pragma once

#include "model/snapshot.h"
#include "outputs/page/page_json.h"
#include "outputs/profiles/event_stacks.h"

namespace hookline {

// The name and the meaning of each verdict.
PageJson verdict_words_data();

// Null if the process's pauses were not judged.
PageJson slow_pauses_data(const SlowPauses& pauses, TextTable& texts);

PageJson memory_data(const ProcessReport& process);

// Of a tree that merge_equal_paths gave.
PageJson tree_data(const CallTree& tree, TextTable& texts);

// For each kind that the report has: the tree of the process at `place`, and its number of events.
PageJson stack_trees_data(const Snapshot& snapshot, const std::vector<StackSet>& sets, size_t place,
                          TextTable& texts);

// An entry for each row that has stacks or holders, or that counts explicit collections.
PageJson row_stacks_data(const std::vector<Row>& rows, TextTable& texts);

}  // namespace hookline
