// The collector's end of launch/audit/checkpoint_protocol.h.
#pragma once

#include <set>

#include "launch/local_socket.h"
#include "session/session.h"

namespace hookline {

class Checkpoints {
 public:
  // `switches` are those that the command was asked to turn on.
  explicit Checkpoints(std::set<const Switch*> switches);

  [[nodiscard]] const std::string& socket_name() const { return socket_.name(); }
  [[nodiscard]] std::vector<int> descriptors() const { return socket_.descriptors(); }

  // Attaches for each process that waits, and lets it go. Never blocks.
  void serve(Session& session);

 private:
  LocalSocket socket_;
  std::set<const Switch*> switches_;
};

}  // namespace hookline
