// Whether a .NET process can afford a caller.
//
// The runtime handles neither shortage. With no descriptor for a call, it tries to accept that for
// ever, on a whole core. If it cannot start a stream's thread, it waits for that thread at its
// exit.
#pragma once

#include <optional>
#include <string>

namespace hookline {

// Both return what the process lacks, if anything. `thread` is one of it that is alive.
std::optional<std::string> lack_for_a_call(int thread);
std::optional<std::string> lack_for_a_stream(int thread);

}  // namespace hookline
