// The collector's end of launch/checkpoint_protocol.h.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "follow/session.h"

namespace hookline {

class Checkpoints {
 public:
  Checkpoints();

  [[nodiscard]] const std::string& socket_name() const { return name_; }
  [[nodiscard]] std::vector<int> descriptors() const;

  // Attaches for each process that waits, and lets it go. Never blocks.
  void serve(Session& session);

 private:
  struct Caller {
    Fd connection;
    int pid;
  };

  static bool answer(const Caller& caller, Session& session);

  std::string name_;
  Fd listener_;
  std::vector<Caller> callers_;
};

}  // namespace hookline
