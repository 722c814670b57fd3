// The loads of libraries that may be movers, on their way from the guard's sibling to the main
// thread. Only the main thread can make links, but it may be busy or stopped. So the sibling lets
// every other library pass by itself.
#pragma once

#include <hookline_bpf/mover_abi.h>

#include <mutex>
#include <vector>

#include "base/file.h"

namespace hookline {

// The file that the waiting call is about to map. Not open if it cannot be read.
Fd open_file_of(const hl_move& move);

class HeldLoads {
 public:
  HeldLoads();  // throws Error

  // Readable while there is something to take.
  [[nodiscard]] int descriptor() const { return news_.get(); }

  // Returns false if the load may go on at once. Throws Error.
  bool hold(const hl_move& load);

  std::vector<hl_move> take();

 private:
  Fd news_;
  std::mutex mutex_;
  std::vector<hl_move> loads_;
};

}  // namespace hookline
