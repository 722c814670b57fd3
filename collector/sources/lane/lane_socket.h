// Where the processes under `run` hand in their lanes, and get the lease in return.
#pragma once

#include <hookline/lane_layout.h>

#include <functional>
#include <memory>

#include "adapters/selection.h"
#include "launch/local_socket.h"
#include "sources/settings.h"

namespace hookline {

struct Handover {
  int pid;
  const Fd& lane;       // not open if the process has made none
  bool is_from_plugin;  // from a copy of the lane that could be unloaded, and so makes none
};

class LaneSocket {
 public:
  // With a selection, the processes turn those hooks on by themselves. Throws Error.
  LaneSocket(const LaneSettings& settings, const Selection* selection);

  [[nodiscard]] const std::string& name() const { return socket_.name(); }
  [[nodiscard]] std::vector<int> descriptors() const { return socket_.descriptors(); }

  // Never blocks.
  void serve(const std::function<bool(const ucred&)>& is_ours,
             const std::function<void(const Handover&)>& adopt);

 private:
  LocalSocket socket_;
  Fd lease_file_;
  std::shared_ptr<hookline_lane_lease>
      lease_;  // held until this is destroyed, or the collector dies
};

}  // namespace hookline
