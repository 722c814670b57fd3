// The collector's end of launch/checkpoint_protocol.h.
#pragma once

#include "follow/session.h"
#include "launch/local_socket.h"

namespace hookline {

class Checkpoints {
 public:
  Checkpoints();

  [[nodiscard]] const std::string& socket_name() const { return socket_.name(); }
  [[nodiscard]] std::vector<int> descriptors() const { return socket_.descriptors(); }

  // Attaches for each process that waits, and lets it go. Never blocks.
  void serve(Session& session);

 private:
  LocalSocket socket_;
};

}  // namespace hookline
