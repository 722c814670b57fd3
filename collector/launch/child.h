// The command that `run` starts. It is forked first and held before its exec, so that its probes
// can be in place for its first instruction. If the collector dies, it goes on alone.
#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "launch/environment.h"
#include "launch/user.h"

namespace hookline {

class CannotRun : public Error {
 public:
  CannotRun(const std::string& program, int error_number);
  explicit CannotRun(const Error& cause) : Error{"cannot run the command: {}", cause.what()} {}

  // As a shell would exit: 127 when it is not found, and otherwise 126.
  [[nodiscard]] int exit_status() const { return exit_status_; }

 private:
  int exit_status_ = 126;
};

// The file that exec would choose, if there is one.
std::optional<std::string> find_program(const std::string& name, const Environment& environment);

class Child {
 public:
  Child(std::vector<std::string> words, const Environment& environment,
        const std::optional<User>& user, const sigset_t& signal_mask);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // kills it only if it was never released

  [[nodiscard]] int pid() const { return pid_; }

  // Returns once it has executed the command. Throws CannotRun or Error.
  void release();

  // Its exit status, or 128 plus the signal that ended it. Nothing while it runs.
  [[nodiscard]] std::optional<int> status();

  // Once it has ended. It misses a child that was never waited for.
  [[nodiscard]] bool had_children() const { return had_children_; }

 private:
  std::string program_;
  int pid_ = 0;
  Fd channel_;
  bool had_children_ = true;
};

}  // namespace hookline
