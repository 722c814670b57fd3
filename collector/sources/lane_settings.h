// What the user has said about the fast lane.
#pragma once

namespace hookline {

enum class LaneUse { where_safe, even_in_sandboxes, never };

struct LaneSettings {
  LaneUse use = LaneUse::where_safe;
  bool times_every_call = false;
};

}  // namespace hookline
