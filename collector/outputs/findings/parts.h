// The findings of one process, by subject. Each function leaves Finding::process alone.
#pragma once

#include <vector>

#include "outputs/findings/findings.h"

namespace hookline {

void find_in_memory(const ProcessReport& process, std::vector<Finding>& findings);
void find_in_pauses(const ProcessReport& process, std::vector<Finding>& findings);
void find_stalls(const ProcessReport& process, std::vector<Finding>& findings);
void find_explicit_collections(const ProcessReport& process, std::vector<Finding>& findings);

// The collections that have this `cause`.
std::uint64_t count_caused_by(const ProcessReport& process, std::string_view cause);

// A target's text, printable and short enough for a sentence.
std::string quote_in_finding(std::string_view text);

}  // namespace hookline
