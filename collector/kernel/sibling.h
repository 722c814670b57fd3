// A thread that is a process of its own. It shares the collector's memory, and so costs next to
// nothing, but no signal to the collector stops or ends it.
//
// A stopped or dead thread of the collector may hold any lock, malloc's among them. So a body that
// must never hang takes none.
#pragma once

#include <functional>
#include <memory>

#include "base/file.h"

namespace hookline {

class Sibling {
 public:
  enum class Descriptors { shared, copied };

  // `name` is what ps shows. Throws Error.
  Sibling(const char* name, Descriptors descriptors, std::function<void()> body);
  Sibling(const Sibling&) = delete;
  Sibling& operator=(const Sibling&) = delete;
  ~Sibling();  // kills it

  [[nodiscard]] int pid() const;
  [[nodiscard]] bool has_ended() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

// Readable once that process has ended. Throws Error.
Fd end_of_process(int pid);

}  // namespace hookline
