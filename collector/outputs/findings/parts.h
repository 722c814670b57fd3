// The findings of one process, by subject. Each function leaves Finding::process alone.
#pragma once

#include <functional>
#include <vector>

#include "outputs/findings/findings.h"

namespace hookline {

void find_in_memory(const ProcessReport& process, std::vector<Finding>& findings);
void find_in_pauses(const ProcessReport& process, std::vector<Finding>& findings);
void find_stalls(const ProcessReport& process, std::vector<Finding>& findings);
void find_explicit_collections(const ProcessReport& process, std::vector<Finding>& findings);

// The collections that have this `cause`.
std::uint64_t count_caused_by(const ProcessReport& process, std::string_view cause);

// Of the rows that `weigh` gives more than 0, the place of the one that it gives most.
std::optional<size_t> heaviest_row(const ProcessReport& process,
                                   const std::function<std::uint64_t(const Row&)>& weigh);

// The row with the most collections that have this `cause`.
std::optional<size_t> row_caused_by(const ProcessReport& process, std::string_view cause);

// A target's text, printable and short enough for a sentence.
std::string quote_in_finding(std::string_view text);

}  // namespace hookline
