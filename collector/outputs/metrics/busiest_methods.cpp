#include "outputs/metrics/busiest_methods.h"

#include <algorithm>
#include <cmath>

#include "model/label_hash.h"

namespace hookline {
namespace {

constexpr double half_life_seconds = 30;
constexpr double forgotten_calls = 0.001;

// These two keep methods that are about as busy, or all nearly idle, from taking turns.
constexpr double lead_to_displace = 2;
constexpr double least_part_of_even_share = 0.1;

constexpr size_t retirement_bits = 1 << 16;

size_t retirement_bit(const Labels& method) { return hash_of_values(method) % retirement_bits; }

double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

std::vector<Labels> BusiestMethods::rank(const MethodReadings& gains, Room room,
                                         Clock::time_point now) {
  if (gains.empty()) return {};
  fade(now);
  for (const auto& [method, gain] : gains) {
    Recent& recent = recent_[method];
    recent.calls += gain.calls();
    recent.self_seconds += gain.self_seconds();
  }
  Recent all;
  for (const auto& [method, recent] : recent_) {
    all.calls += recent.calls;
    all.self_seconds += recent.self_seconds;
  }

  std::vector<Contender> inside;
  std::vector<Contender> outside;
  for (const auto& [method, recent] : recent_) {
    const double share = std::max(share_of(recent.calls, all.calls),
                                  share_of(recent.self_seconds, all.self_seconds));
    if (series_.contains(method)) {
      inside.push_back({share, &method});
    } else if (gains.contains(method)) {
      outside.push_back({share, &method});
    }
  }
  std::ranges::stable_sort(inside, {}, &Contender::share);
  std::ranges::stable_sort(outside, std::greater{}, &Contender::share);

  auto best = outside.begin();
  for (; best != outside.end() && room.free_places != 0; ++best, --room.free_places)
    admit(*best->method);
  std::vector<Labels> retired;
  for (auto weakest = inside.begin(); weakest != inside.end() && best != outside.end();
       ++weakest, ++best) {
    if (retired.size() == room.displacements || best->share < lead_to_displace * weakest->share ||
        best->share * static_cast<double>(series_.size()) < least_part_of_even_share)
      break;
    retired.push_back(retire(*weakest->method));
    admit(*best->method);
  }
  return retired;
}

const Labels* BusiestMethods::series_of(const Labels& method) const {
  const auto found = series_.find(method);
  return found == series_.end() ? nullptr : &found->second;
}

void BusiestMethods::fade(Clock::time_point now) {
  if (now <= faded_at_) return;
  const double kept =
      std::exp2(-seconds_of(now - std::exchange(faded_at_, now)) / half_life_seconds);
  for (auto& [method, recent] : recent_) recent = {recent.calls * kept, recent.self_seconds * kept};
  std::erase_if(recent_, [this](const auto& entry) {
    return entry.second.calls < forgotten_calls && !series_.contains(entry.first);
  });
}

void BusiestMethods::admit(const Labels& method) {
  Labels& labels = series_[method] = method;
  if (retirements_ != 0 && may_have_retired_[retirement_bit(method)])
    labels.emplace_back(stint_label, std::to_string(retirements_));
}

Labels BusiestMethods::retire(const Labels& method) {
  may_have_retired_.resize(retirement_bits);
  may_have_retired_[retirement_bit(method)] = true;
  ++retirements_;
  return std::move(series_.extract(method).mapped());
}

}  // namespace hookline
