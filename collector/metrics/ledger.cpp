#include "metrics/ledger.h"

#include <algorithm>

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds shortest_stay = 30s;
constexpr Nanoseconds reader_memory = 15min;

const Labels& overflow_labels() {
  static const Labels labels{{"overflow", "true"}};
  return labels;
}

// What displaced methods had counted. It stands apart, because it steps up and has no true rate.
const Labels& retired_labels() {
  static const Labels labels{{"overflow", "true"}, {"retired", "true"}};
  return labels;
}

// Leaves out those that have gained nothing.
MethodReadings advance_methods(MethodReadings& highest, MethodReadings readings) {
  for (auto& [method, reading] : readings) reading = highest[method].advance_to(reading);
  std::erase_if(readings,
                [](const auto& entry) { return entry.second.values == MethodReading{}.values; });
  return readings;
}

template <typename Visitor>
void for_each_series(const Labels& labels, const MethodReading& method, Visitor visit) {
  for (size_t at = 0; at < method.known; ++at) {
    const auto& [name, measure] = method_metrics.at(at);
    visit(SeriesName{name, labels}, Sample{measure, {method.values.at(at)}});
  }
}

std::set<std::string> codes_of(const Observation& seen) {
  std::set<std::string> codes;
  for (const Notice& notice : seen.notices) {
    if (notice.pid != 0) codes.insert(notice.code);
  }
  return codes;
}

}  // namespace

void Ledger::account(const Observation& seen, Clock::time_point now) {
  const std::set<std::string> codes = codes_of(seen);
  const std::pair key{seen.process, seen.report.runtime};
  Samples gains;
  MethodReadings method_gains;
  bool is_news = !codes.empty();
  if (seen.order != 0) {
    Account& account = accounts_[key];
    is_news =
        std::exchange(account.phase, seen.phase) == Phase::running || seen.phase == Phase::running;
    gains = samples_of(seen.report);
    for (auto& [name, sample] : gains) {
      sample.reading = account.highest[name].advance_to(sample.reading);
      is_news = is_news || !sample.reading.is_zero();
    }
    method_gains = advance_methods(account.highest_methods, methods_of(seen.report));
    is_news = is_news || !method_gains.empty();
  }
  if (seen.phase == Phase::ended) accounts_.erase(key);
  if (!is_news) return;

  Group* group = group_for(seen, now);
  for (const auto& [name, gain] : gains) credit(group, name, gain, now);
  credit_methods(group, method_gains, now);
  if (group != nullptr) note_observed(*group, seen.report, now);
  for (const std::string& code : codes) {
    Held& held = (group != nullptr ? *group : overflow_group(now)).notices[code];
    held = {now, seen.phase == Phase::ended};
  }
}

// Null when there is no room for a new one.
Ledger::Group* Ledger::group_for(const Observation& seen, Clock::time_point now) {
  Labels labels = settings_.identity.labels_of(seen);
  const std::uint64_t process = settings_.identity.dropped.contains("pid") ? 0
                                : seen.start_ticks != 0                    ? ~seen.start_ticks
                                                                           : seen.process;
  if (const auto known = groups_.find(labels); known != groups_.end()) {
    if (const auto group = std::ranges::find(known->second, process, &Group::process);
        group != known->second.end()) {
      group->touched = now;
      return &*group;
    }
  }
  if (series_ >= settings_.max_series ||
      (seen.phase == Phase::ended && ++ended_groups_ > max_ended))
    return nullptr;
  ++series_;  // for a notice, until the next count
  const auto watched = std::chrono::duration_cast<WallClock::duration>(
      std::chrono::duration<double>{seen.report.seconds});
  return &groups_[labels].emplace_back(
      Group{std::make_shared<Labels>(labels), process, WallClock::now() - watched, now, now});
}

Ledger::Group& Ledger::overflow_group(Clock::time_point now) {
  std::list<Group>& only = groups_[overflow_labels()];
  if (only.empty())
    only.push_back({std::make_shared<Labels>(overflow_labels()), 0, WallClock::now(), now});
  only.front().touched = now;
  return only.front();
}

size_t Ledger::own_cap() const {
  return std::min(settings_.max_process_series, settings_.max_series / 2);
}

size_t Ledger::overflow_cap() const {
  return own_cap() + std::min(max_overflow_series, settings_.max_series / 4);
}

size_t Ledger::within_total(const Group& group, size_t cap) const {
  return std::min(cap, group.size + settings_.max_series - std::min(series_, settings_.max_series));
}

void Ledger::credit(Group* group, const SeriesName& name, const Sample& gain,
                    Clock::time_point now) {
  if (gain.measure == Measure::losses) return credit_from_reserve(group, name, gain, now);
  if (group != nullptr && add_to(*group, name, gain, within_total(*group, own_cap()), now)) return;
  if (!gain.reading.is_zero())
    credit_from_reserve(group, {name.metric, overflow_labels()}, gain, now);
}

// Methods take at most half of a group's series, so that an event that comes later finds room.
void Ledger::credit_methods(Group* group, const MethodReadings& gains, Clock::time_point now) {
  MethodReading retired;
  if (group != nullptr) {
    const size_t cap = within_total(*group, own_cap());
    const size_t free_places =
        std::min(own_cap() / 2 / method_metrics.size() - group->methods.places_taken(),
                 (cap - std::min(cap, group->size)) / method_metrics.size());
    for (const Labels& labels : group->methods.rank(gains, free_places, now))
      retired.add(remove_method(*group, labels));
  }
  const auto add = [&](const SeriesName& name, const Sample& gain) {
    credit_from_reserve(group, name, gain, now);
  };
  MethodReading rest;
  for (const auto& [method, gain] : gains) {
    if (const Labels* labels = group != nullptr ? group->methods.series_of(method) : nullptr) {
      for_each_series(*labels, gain, add);
    } else {
      rest.add(gain);
    }
  }
  for_each_series(overflow_labels(), rest, add);
  for_each_series(retired_labels(), retired, add);
}

// Returns what its series stood at.
MethodReading Ledger::remove_method(Group& group, const Labels& labels) {
  MethodReading last;
  for (size_t at = 0; at < method_metrics.size(); ++at) {
    const auto series = group.series.extract({method_metrics.at(at).name, labels});
    if (series.empty()) continue;
    last.values.at(at) = series.mapped().sample.reading.value;
    last.known = at + 1;
    --group.size;
    --series_;
  }
  return last;
}

// A group has the least of its members' fractions.
void Ledger::note_observed(Group& group, const ProcessReport& report, Clock::time_point now) {
  for (const Row& row : report.rows) {
    const double fraction = row.observed_fraction.value_or(1);
    if (const auto known = group.observed.find(row.name); known != group.observed.end()) {
      Observed& observed = known->second;
      observed = {now, observed.when == now ? std::min(observed.fraction, fraction) : fraction};
    } else if (row.observed_fraction && series_ < settings_.max_series) {
      group.observed[row.name] = {now, fraction};
      ++series_;
    }
  }
}

// Past a group's own cap there is room for losses and overflow, and for a method that has a place.
void Ledger::credit_from_reserve(Group* group, const SeriesName& name, const Sample& gain,
                                 Clock::time_point now) {
  if (group != nullptr && add_to(*group, name, gain, within_total(*group, overflow_cap()), now))
    return;
  if (gain.reading.is_zero()) return;

  const bool is_loss = gain.measure == Measure::losses;
  Group& overflow = overflow_group(now);
  if (add_to(overflow, is_loss ? name : SeriesName{name.metric}, gain,
             is_loss ? SIZE_MAX : max_overflow_series, now))
    return;
  const double events = gain.measure == Measure::events
                            ? gain.reading.value
                            : static_cast<double>(gain.reading.histogram.count());
  add_to(overflow, lost_events("series_full"), {Measure::losses, {events}}, SIZE_MAX, now);
}

bool Ledger::add_to(Group& group, const SeriesName& name, const Sample& gain, size_t cap,
                    Clock::time_point now) {
  if (const auto known = group.series.find(name); known != group.series.end()) {
    known->second.sample.reading.add(gain.reading);
    return true;
  }
  if (group.size + gain.series() > cap) return false;
  group.series[name] = {gain, now, group.settled};
  group.size += gain.series();
  series_ += gain.series();
  return true;
}

bool Ledger::is_spent(Clock::time_point ended, Clock::time_point now) const {
  return now - ended > settings_.linger ||
         (now - ended > shortest_stay && readers_.read_twice() >= ended);
}

void Ledger::settle(Clock::time_point now) {
  readers_.forget_silent_since(now - std::max(reader_memory, settings_.linger));
  series_ = ended_groups_ = 0;
  const WallClock::time_point wall_time = WallClock::now();
  for (auto& [labels, queue] : groups_) {
    while (!queue.empty()) {
      const Group& shown = queue.front();
      const Clock::time_point ended = std::max(shown.touched, shown.shown_since);
      // More may join a group, so it stays for as long as it can.
      const bool is_over =
          shown.process == 0 ? now - ended > settings_.linger : is_spent(ended, now);
      const bool makes_way =
          queue.size() > 1 && (readers_.empty() || readers_.read_twice() >= ended);
      if (!is_over && !makes_way) break;
      queue.pop_front();
      if (!queue.empty()) queue.front().shown_since = now;
    }
    for (Group& group : queue) {
      std::erase_if(group.notices, [&](const auto& entry) {
        const Held& held = entry.second;
        return held.by_ended ? is_spent(held.when, now) : held.when < now;
      });
      series_ += group.size + group.notices.size() + group.observed.size();
      if (group.touched < now) ++ended_groups_;
      group.settled = wall_time;
    }
  }
  std::erase_if(groups_, [](const auto& entry) { return entry.second.empty(); });
}

Metrics Ledger::read(const std::string& reader, bool zero_first, Clock::time_point now) {
  const Clock::time_point last_read = readers_.begin(reader, now).value_or(now);
  Metric notices{"hookline_process_notice", MetricKind::gauge,
                 "1 while something keeps this process's counts from being whole."};
  Metric observed{"hookline_observed_fraction", MetricKind::gauge,
                  "The share of the time for which an event was counted, if not all of it.", "1"};
  std::map<std::string_view, Metric> by_name;
  for (const auto& [labels, queue] : groups_) {
    const Group& group = queue.front();
    for (const auto& [name, series] : group.series) {
      const auto [metric, is_new] = by_name.try_emplace(name.metric);
      if (is_new) metric->second = describe(name.metric, series.sample.measure);
      const bool is_withheld = zero_first && std::max(series.born, group.shown_since) > last_read;
      const Reading reading = is_withheld ? Reading{} : series.sample.reading;
      metric->second.points.push_back(
          {group.labels, name.labels, series.since, reading.value, reading.histogram});
    }
    for (const auto& [code, held] : group.notices)
      notices.points.push_back({group.labels, {{"code", code}}, group.since, 1});
    for (const auto& [event, last] : group.observed)
      observed.points.push_back(
          {group.labels, {{"event", label_text(event)}}, group.since, last.fraction});
  }
  Metrics metrics;
  for (auto& [name, metric] : by_name) metrics.push_back(std::move(metric));
  if (!notices.points.empty()) metrics.push_back(std::move(notices));
  if (!observed.points.empty()) metrics.push_back(std::move(observed));
  return metrics;
}

}  // namespace hookline
