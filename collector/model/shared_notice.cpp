#include "model/shared_notice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

namespace hookline {

std::vector<SharedNotice> share_notices(std::span<const Notice> notices) {
  std::vector<SharedNotice> shared;
  std::map<std::tuple<bool, NoticeCode, std::string_view>, size_t> places;
  for (const Notice& notice : notices) {
    const auto [place, is_new] =
        places.try_emplace({notice.pid == 0, notice.code, notice.text}, shared.size());
    if (is_new) shared.push_back({{}, notice.code, notice.text});
    if (notice.pid != 0) shared[place->second].pids.push_back(notice.pid);
  }
  for (SharedNotice& notice : shared) {
    std::ranges::sort(notice.pids);
    notice.pids.erase(std::unique(notice.pids.begin(), notice.pids.end()), notice.pids.end());
  }
  return shared;
}

std::string describe_pids(std::span<const int> pids) {
  constexpr size_t max_listed = 20;
  const size_t listed = std::min(pids.size(), max_listed);
  return fmt::format(
      "{} {}{}", pids.size() == 1 ? "pid" : "pids", fmt::join(pids.first(listed), ", "),
      listed == pids.size() ? "" : fmt::format(" and {} more", pids.size() - listed));
}

}  // namespace hookline
