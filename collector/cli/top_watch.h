// A session, read into frames. It lasts until the program ends or is stopped.
#pragma once

#include "outputs/top/board.h"
#include "session/session.h"

namespace hookline::top {

class Watch {
 public:
  // Throws Error.
  Watch(SessionSettings settings, BoardSettings board, unsigned number);

  // Attaches, and begins to count. Throws Error for a process that the user named.
  void start();

  Frame read();

  Session& session() { return session_; }

 private:
  void take(Observation seen);
  [[nodiscard]] double seconds() const;
  [[nodiscard]] std::vector<Notice> general_notices();

  SessionSettings settings_;
  Board board_;
  unsigned number_;
  Session session_;
};

}  // namespace hookline::top
