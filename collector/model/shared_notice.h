// Notices as every output shows them: one that several processes have is told once.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/notice.h"

namespace hookline {

struct SharedNotice {
  std::vector<int> pids;  // rising; none if it is about no process in particular
  NoticeCode code;
  std::string text;
};

// In the order in which each first came.
std::vector<SharedNotice> share_notices(std::span<const Notice> notices);

// "pid 7", or "pids 7, 8, 9". A long list ends in "and 30 more".
std::string describe_pids(std::span<const int> pids);

}  // namespace hookline
