// Connects to the socket of a .NET process, in such a way that hookline can never hold it up.
//
// The runtime writes its events with a blocking send, and waits for that at its exit. So a reader
// that is stopped or starved would hang it. Before hookline asks for any event, it therefore takes
// a copy of the runtime's end of the new connection, and gives that a time limit for sending. When
// a send runs out of time, the runtime closes the stream and goes on. The limit is the kernel's to
// keep, so it needs nothing more of hookline. No other descriptor of the process is touched.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/file.h"

namespace hookline {

// The time limit cannot be set, for lack of a right or of the system call.
class NoTimeLimit : public Error {
 public:
  using Error::Error;
};

// `thread` is one of the process that is alive.

// The others throw Error.

// The path that the process gave the socket on which it listens, or nothing if it has none.
std::optional<std::string> find_diagnostics_socket(int thread);

// The connection does not block. It is not open if the process takes no more calls just now.
Fd connect_inside(int pid, int thread, const std::string& path);

// Returns false if the process has not accepted the connection yet.
bool limit_sending(const Fd& connection, int pid, int thread, const std::string& path);

}  // namespace hookline
