// Which sites take a stack under --stacks, and with which recipe.
#pragma once

#include "binary/code/code_file.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline {

// Writes the recipes for a program's own hooks, and for the probes of the user's adapters. A
// built-in runtime writes its own.
void add_native_stacks(CodeFile& code, ProbeFile& file, const std::vector<Adapter>& adapters);

// Notes in the rule whether the file's sites can give it stacks, and why not.
void choose_stacks(EventRule& event, const ProbeFile& file, const SiteIndex& index);

// For any site of that event.
void plan_stacks(PlannedSite& planned, const ProbeSite& site, const EventRule& event);

}  // namespace hookline
