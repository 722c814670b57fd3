#include "model/gauges.h"

#include <algorithm>
#include <map>

namespace hookline {

GaugeKey key_of(const Gauge& gauge) {
  GaugeKey key{gauge.name, gauge.labels};
  std::ranges::sort(key.second);
  return key;
}

const Gauge* find_whole(std::span<const Gauge> gauges, std::string_view name) {
  const auto found = std::ranges::find_if(
      gauges, [name](const Gauge& gauge) { return gauge.name == name && gauge.labels.empty(); });
  return found == gauges.end() ? nullptr : &*found;
}

void consolidate(std::vector<Gauge>& gauges) {
  std::map<std::string, size_t> ranks;
  std::map<GaugeKey, size_t> places;
  std::vector<Gauge> kept;
  for (Gauge& gauge : gauges) {
    ranks.try_emplace(gauge.name, ranks.size());
    const auto [place, is_new] = places.try_emplace(key_of(gauge), kept.size());
    if (is_new) {
      kept.push_back(std::move(gauge));
      continue;
    }
    Gauge& joined = kept[place->second];
    joined.last = std::max(joined.last, gauge.last);
    joined.min = std::min(joined.min, gauge.min);
    joined.max = std::max(joined.max, gauge.max);
    joined.is_upper_bound = joined.is_upper_bound || gauge.is_upper_bound;
  }
  std::ranges::stable_sort(kept, {}, [&ranks](const Gauge& gauge) {
    return std::pair{ranks.at(gauge.name), !gauge.labels.empty()};
  });
  gauges = std::move(kept);
}

}  // namespace hookline
