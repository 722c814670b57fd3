#include "sources/uprobe/governor/account.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace hookline {
namespace {

constexpr double least_credit = 0.040;
constexpr double seconds_of_credit = 2;
constexpr double share_of_light_events = 0.25;
constexpr double most_for_exempt_events = 0.9;

}  // namespace

Account::Account(Budget budget, Clock::time_point now)
    : budget_{budget}, credit_{std::max(least_credit, budget * seconds_of_credit)}, updated_{now} {}

void Account::advance(Clock::time_point now) {
  if (now <= updated_) return;
  const double earned = budget_ * seconds_of(now - std::exchange(updated_, now));
  balance_ = std::min(credit_, balance_ + earned);
  const double left = std::exp(-earned / credit_);
  for (auto& [event, load] : loads_) load *= left;
  exempt_load_ *= left;
}

void Account::charge(EventId event, Nanoseconds cost, Clock::time_point now) {
  advance(now);
  loads_[event] += seconds_of(cost);
  balance_ -= seconds_of(cost);
}

void Account::charge_exempt(Nanoseconds cost, Clock::time_point now) {
  advance(now);
  exempt_load_ += seconds_of(cost);
  const double most = most_for_exempt_events * credit_;
  balance_ -= seconds_of(cost) * most / std::max(most, exempt_load_);
}

void Account::charge_switching(Nanoseconds cost, Clock::time_point now) {
  advance(now);
  switching_ += seconds_of(cost);
  balance_ -= seconds_of(cost);
}

// The floor keeps a debt from growing without end while exempt events take what is left.
void Account::withhold(Nanoseconds waited, Clock::time_point now) {
  advance(now);
  balance_ = std::max(balance_ - budget_ * seconds_of(waited), std::min(balance_, -credit_));
}

bool Account::must_suspend(EventId event) const {
  const auto own = loads_.find(event);
  if (balance_ > 0 || own == loads_.end()) return false;
  double up_to_own = 0;
  for (const auto& [other, load] : loads_) up_to_own += load <= own->second ? load : 0;
  return up_to_own > share_of_light_events * credit_;
}

// Many short windows make the better sample, until switching takes too much of them. Their sizes
// vary, so that they do not fall into step with a rhythm of the target's.
double Account::price_of_window() const {
  const double variation = 0.5 + std::fmod(windows_ * std::numbers::phi, 1.0);
  return std::min(credit_, variation * std::max(least_credit / 4, 4 * switching_));
}

Clock::time_point Account::next_window() const {
  const std::chrono::duration<double> wait{std::max(0.0, price_of_window() - balance_) / budget_};
  return updated_ + std::chrono::ceil<Nanoseconds>(wait);
}

void Account::begin_window() {
  ++windows_;
  switching_ = 0;
}

Account Account::successor() const {
  Account next = *this;
  next.balance_ = std::max(balance_, -credit_);
  return next;
}

bool Account::is_idle(Clock::time_point now) const {
  return balance_ + budget_ * seconds_of(now - updated_) > 4 * credit_;
}

}  // namespace hookline
