// An abstract Unix socket on which a process under `run` says one byte, and waits for one answer.
#pragma once

#include <sys/socket.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace hookline {

struct LocalCall {
  Fd connection;
  int pid;
  unsigned char message = 0;
  Fd file{};  // if one came with it

  // Returns false if the caller has stopped waiting.
  bool answer(std::string_view bytes, std::optional<int> descriptor) const;
};

class LocalSocket {
 public:
  // Throws an Error that names `flag` as the way to do without it.
  LocalSocket(std::string_view prefix, std::string_view flag);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::vector<int> descriptors() const;

  // Anybody can reach an abstract socket, so only the command's own processes are heard. Never
  // blocks.
  void serve(const std::function<bool(const ucred&)>& is_ours,
             const std::function<void(const LocalCall&)>& hear);

 private:
  std::string name_;
  Fd listener_;
  std::vector<LocalCall> calls_;  // that have not spoken yet
};

}  // namespace hookline
