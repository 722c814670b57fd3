// Puts polled figures into an entry where no better source has, and says what they lack.
#pragma once

#include "sources/counters/polled_process.h"
#include "sources/source.h"

namespace hookline {

void add_polled_figures(EntryReading& reading, const PolledFigures& figures,
                        const Selection& selection);
void explain_polled_figures(EntryReading& reading, const PolledFigures& figures,
                            const SessionSettings& settings);

}  // namespace hookline
