// The collector's end of launch/audit/checkpoint_protocol.h.
#pragma once

#include <string>
#include <vector>

#include "launch/local_socket.h"
#include "session/session.h"

namespace hookline {

class Checkpoints {
 public:
  // The session must have BPF. Throws Error.
  explicit Checkpoints(Session& session);

  [[nodiscard]] const std::string& socket_name() const { return socket_.name(); }
  [[nodiscard]] std::vector<int> descriptors() const { return socket_.descriptors(); }
  // Scans each process that waits, and lets it go. Never blocks.
  void serve();

 private:
  void answer(const LocalCall& call, Process& process);

  Session& session_;
  LocalSocket socket_;
};

}  // namespace hookline
