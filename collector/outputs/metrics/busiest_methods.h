// Chooses the methods that have series of their own, by their share of recent calls or self time.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "outputs/metrics/samples.h"

namespace hookline {

class BusiestMethods {
 public:
  struct Room {
    size_t free_places;
    size_t displacements;
  };

  // Takes in what methods have gained, and gives the free places to the busiest. After that a
  // method gets in only by displacing one. Returns the labels of the series that must go.
  std::vector<Labels> rank(const MethodReadings& gains, Room room, Clock::time_point now);

  // The labels of its series, or null if it has no place.
  [[nodiscard]] const Labels* series_of(const Labels& method) const;

  [[nodiscard]] size_t places_taken() const { return series_.size(); }

 private:
  struct Recent {
    double calls = 0;
    double self_seconds = 0;
  };

  struct Contender {
    double share;
    const Labels* method;
  };

  void fade(Clock::time_point now);
  void admit(const Labels& method);
  Labels retire(const Labels& method);

  std::map<Labels, Recent> recent_;
  std::map<Labels, Labels> series_;
  Clock::time_point faded_at_;

  // A method that comes back starts from nothing, so it must be another series.
  std::vector<bool> may_have_retired_;  // by a hash of its labels
  std::uint64_t retirements_ = 0;
};

}  // namespace hookline
