// Where the processes under `run` hand in their lanes, and get the lease in return.
#pragma once

#include <hookline/lane_layout.h>

#include <functional>
#include <memory>

#include "adapters/selection.h"
#include "launch/local_socket.h"
#include "sources/settings.h"

namespace hookline {

class LaneSocket {
 public:
  // With a selection, the processes turn those hooks on by themselves. Throws Error.
  LaneSocket(const LaneSettings& settings, const Selection* selection);

  [[nodiscard]] const std::string& name() const { return socket_.name(); }
  [[nodiscard]] std::vector<int> descriptors() const { return socket_.descriptors(); }

  // Never blocks. The lane is not open if the process could not make one.
  void serve(const std::function<bool(const ucred&)>& is_ours,
             const std::function<void(int pid, const Fd& lane)>& adopt);

 private:
  LocalSocket socket_;
  Fd lease_file_;
  std::shared_ptr<hookline_lane_lease>
      lease_;  // held until this is destroyed, or the collector dies
};

}  // namespace hookline
