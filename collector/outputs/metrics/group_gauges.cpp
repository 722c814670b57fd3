#include "outputs/metrics/group_gauges.h"

namespace hookline {

void GroupGauges::remove_member(std::uint64_t process) {
  for (auto& [name, members] : series_) members.erase(process);
}

size_t GroupGauges::remove_older_than(Clock::time_point now) {
  for (auto& [name, members] : series_)
    std::erase_if(members, [now](const auto& member) { return member.second.when < now; });
  return std::erase_if(series_, [](const auto& series) { return series.second.empty(); });
}

std::vector<std::pair<const SeriesName*, double>> GroupGauges::sums() const {
  std::vector<std::pair<const SeriesName*, double>> sums;
  for (const auto& [name, members] : series_) {
    if (members.empty()) continue;
    double& sum = sums.emplace_back(&name, 0).second;
    for (const auto& [process, latest] : members) sum += latest.value;
  }
  return sums;
}

}  // namespace hookline
