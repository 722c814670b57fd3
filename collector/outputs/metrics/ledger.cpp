#include "outputs/metrics/ledger.h"

#include <algorithm>

#include "outputs/metrics/missed.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

// For a reader that polls beside Prometheus, and does not say that it is a scraper.
constexpr Nanoseconds shortest_stay = 65s;
constexpr Nanoseconds least_patience = 5min;

Readers readers_of(Reader::Kind kind, const LedgerSettings& settings) {
  return {kind, std::max(least_patience, settings.linger)};
}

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
    if (notice.pid != 0) codes.insert(notice.code.name());
  }
  return codes;
}

}  // namespace

Ledger::Ledger(LedgerSettings settings)
    : settings_{std::move(settings)},
      readers_{readers_of(Reader::scraper, settings_), readers_of(Reader::pusher, settings_),
               readers_of(Reader::other, settings_)} {}

// A counter cannot follow a sum that falls, so a gauge beside it holds the difference.
Samples Ledger::Account::advance_to(Samples now) {
  Samples gauges;
  for (auto& [name, sample] : now) {
    // Most series stay at zero, and need no record of that.
    if (sample.measure != Measure::amount && sample.reading.is_zero()) continue;
    const double value = sample.reading.value;
    Reading& peak = highest[name];
    sample.reading = peak.advance_to(sample.reading);
    if (sample.measure != Measure::amount || (value == peak.value && !shortfalls.contains(name)))
      continue;
    const double shortfall = peak.value - value;
    gauges[shortfall_of(name)] = {Measure::shortfall,
                                  {shortfall - std::exchange(shortfalls[name], shortfall)}};
  }
  now.merge(gauges);
  return now;
}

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
    gains = account.advance_to(samples_of(seen.report));
    for (const auto& [name, sample] : gains) is_news = is_news || !sample.reading.is_zero();
    method_gains = advance_methods(account.highest_methods, methods_of(seen.report));
    is_news = is_news || !method_gains.empty();
  }
  if (seen.phase == Phase::ended) accounts_.erase(key);
  if (!is_news) return;

  // Thousands of short processes that were never traced must not crowd out those that were.
  const bool is_only_a_loss =
      count_missed(seen, now) && seen.order == 0 && seen.phase == Phase::ended;
  Group* group = group_for(seen, is_only_a_loss, now);
  set_gauges(group, seen, now);
  for (const auto& [name, gain] : gains) credit(group, name, gain, now);
  credit_methods(group, method_gains, now);
  if (group != nullptr) note_observed(*group, seen.report, now);
  for (const std::string& code : codes) {
    Held& held = (group != nullptr ? *group : overflow_group(now)).notices[code];
    held = {now, seen.phase == Phase::ended};
  }
}

// Returns whether there was anything new to count.
bool Ledger::count_missed(const Observation& seen, Clock::time_point now) {
  const std::set<std::string> reasons = reasons_for_missed_events(seen);
  if (reasons.empty()) return false;
  Missed& missed = missed_[seen.process];
  missed.touched = now;
  const size_t before = missed.reasons.size();
  for (const std::string& reason : reasons) {
    if (missed.reasons.insert(reason).second)
      credit(group_for(seen, true, now), lost_events(reason), {Measure::losses, {1}}, now);
  }
  return missed.reasons.size() != before;
}

// Null when there is no room for a new one. The group of a command has no `pid`, so that all of its
// processes add up in it.
Ledger::Group* Ledger::group_for(const Observation& seen, bool of_command, Clock::time_point now) {
  Labels labels = settings_.identity.labels_of(seen);
  if (of_command) std::erase_if(labels, [](const auto& label) { return label.first == "pid"; });
  const std::uint64_t process = of_command || settings_.identity.dropped.contains("pid") ? 0
                                : seen.start_ticks != 0 ? ~seen.start_ticks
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
// Those that have been displaced take at most half as many again.
void Ledger::credit_methods(Group* group, const MethodReadings& gains, Clock::time_point now) {
  if (group != nullptr) {
    const size_t cap = within_total(*group, own_cap());
    const size_t places = own_cap() / 2 / method_metrics.size();
    const BusiestMethods::Room room{
        std::min(places - group->methods.places_taken(),
                 (cap - std::min(cap, group->size)) / method_metrics.size()),
        (places + 1) / 2 - group->displaced.size()};
    for (Labels& labels : group->methods.rank(gains, room, now))
      group->displaced.push_back({std::move(labels), now});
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
}

// Gauges with labels take at most a quarter of a group's series. Readings of different gauges do
// not add up to anything, so one that finds no room is a loss, and has no overflow series.
void Ledger::set_gauges(Group* group, const Observation& seen, Clock::time_point now) {
  if (seen.phase != Phase::running) {
    if (group != nullptr) group->gauges.remove_member(seen.process);
    return;
  }
  const auto find_room = [&](const SeriesName& name) {
    if (group->gauges.contains(name)) return true;
    if (group->size >= within_total(*group, own_cap()) ||
        (!name.labels.empty() && group->gauges.size() >= own_cap() / 4))
      return false;
    ++group->size;
    ++series_;
    return true;
  };
  double lost = 0;
  for (const auto& [name, value] : gauges_of(seen.report)) {
    if (group != nullptr && find_room(name)) {
      group->gauges.set(name, seen.process, value, now);
    } else {
      ++lost;
    }
  }
  if (lost != 0) credit(group, lost_events("series_full"), {Measure::losses, {lost}}, now);
}

void Ledger::remove_displaced(Group& group, Clock::time_point now) {
  MethodReading retired;
  std::erase_if(group.displaced, [&](const Displaced& method) {
    const auto calls = group.series.find(SeriesName{method_metrics.front().name, method.labels});
    if (calls != group.series.end() && is_awaited(calls->second.born, method.when, now))
      return false;
    retired.add(remove_method(group, method.labels));
    return true;
  });
  for_each_series(retired_labels(), retired, [&](const SeriesName& name, const Sample& gain) {
    credit_from_reserve(&group, name, gain, now);
  });
}

// Returns what its series stood at.
MethodReading Ledger::remove_method(Group& group, const Labels& labels) {
  MethodReading last;
  for (size_t at = 0; at < method_metrics.size(); ++at) {
    const auto series = group.series.find(SeriesName{method_metrics.at(at).name, labels});
    if (series == group.series.end()) continue;
    last.values.at(at) = series->second.sample.reading.value;
    group.series.erase(series);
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
  const double events = gain.measure == Measure::events || gain.measure == Measure::kills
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
  group.series[names_.share(name)] = {gain, now, group.settled};
  group.newest_birth = now;
  group.size += gain.series();
  series_ += gain.series();
  return true;
}

bool Ledger::is_awaited(Clock::time_point born, Clock::time_point ended,
                        Clock::time_point now) const {
  return std::ranges::any_of(readers_,
                             [&](const Readers& some) { return some.await(born, ended, now); });
}

// Where Prometheus or OTLP keeps the values, there is no need to keep them for the whole linger.
bool Ledger::has_lingered(Clock::time_point ended, Clock::time_point now) const {
  const bool is_recorded =
      readers_[Reader::scraper].are_present(now) || readers_[Reader::pusher].are_present(now);
  return now - ended > settings_.linger || (is_recorded && now - ended > shortest_stay);
}

void Ledger::remove_spent(std::list<Group>& queue, Clock::time_point now) {
  while (!queue.empty()) {
    const Group& shown = queue.front();
    // More may join a group, so it stays for as long as it can.
    const bool is_over = shown.process == 0 ? now - shown.touched > settings_.linger
                                            : has_lingered(shown.touched, now);
    if ((!is_over && queue.size() == 1) || is_awaited(shown.newest_birth, shown.touched, now))
      return;
    queue.pop_front();
    if (queue.empty()) return;
    // To the readers, the series of the next process with these labels begin only now.
    Group& heir = queue.front();
    heir.newest_birth = heir.touched = now;
    for (auto& [name, series] : heir.series) series.born = now;
  }
}

void Ledger::settle(Clock::time_point now) {
  for (Readers& some : readers_) some.finish_rounds(now);
  std::erase_if(missed_, [now](const auto& entry) { return entry.second.touched < now; });
  for (auto& [labels, queue] : groups_) {
    remove_spent(queue, now);
    if (!queue.empty()) remove_displaced(queue.front(), now);
  }
  std::erase_if(groups_, [](const auto& entry) { return entry.second.empty(); });
  names_.drop_unused();

  series_ = ended_groups_ = 0;
  const WallClock::time_point wall_time = WallClock::now();
  for (auto& [labels, queue] : groups_) {
    for (Group& group : queue) {
      std::erase_if(group.notices, [&](const auto& entry) {
        const Held& held = entry.second;
        if (!held.by_ended) return held.when < now;
        return has_lingered(held.when, now) && !is_awaited({}, held.when, now);
      });
      group.size -= group.gauges.remove_older_than(now);
      series_ += group.size + group.notices.size() + group.observed.size();
      if (group.touched < now) ++ended_groups_;
      group.settled = wall_time;
    }
  }
}

Metrics Ledger::read(const Reader& reader, Clock::time_point now) {
  Readers& readers = readers_.at(reader.kind);
  readers.expect(reader.interval, now);
  if (reader.kind == Reader::pusher) {
    last_push_ = now;
  } else {
    readers.note_read(now);
  }
  Metric notices{"hookline_process_notice", MetricKind::gauge,
                 "1 while something keeps this process's counts from being whole."};
  Metric observed{"hookline_observed_fraction", MetricKind::gauge,
                  "The share of the time, not of the events, for which an event was counted.", "1"};
  std::map<std::string_view, Metric> by_name;
  const auto points_of = [&by_name](const SeriesName& name, Measure measure) -> auto& {
    const auto [metric, is_new] = by_name.try_emplace(name.metric);
    if (is_new) metric->second = describe(name.metric, measure);
    return metric->second.points;
  };
  for (const auto& [labels, queue] : groups_) {
    // A gauge has no past to be mixed up, so it need not wait behind an earlier process.
    for (const Group& group : queue) {
      for (const auto& [name, sum] : group.gauges.sums())
        points_of(*name, Measure::gauge).push_back({group.labels, name->labels, group.since, sum});
    }
    const Group& group = queue.front();
    for (const auto& [name, series] : group.series) {
      const Reading reading = readers.get_zero(series.born) ? Reading{} : series.sample.reading;
      points_of(*name, series.sample.measure)
          .push_back({group.labels, name->labels, series.since, reading.value, reading.histogram,
                      series.born});
    }
    for (const auto& [code, held] : group.notices)
      notices.points.push_back({group.labels, {{"code", code}}, group.since, 1});
    for (const auto& [event, last] : group.observed)
      observed.points.push_back(
          {group.labels, {{"event", label_text(event)}}, group.since, last.fraction});
  }
  for (auto& [name, metric] : by_name) {
    // Prometheus's OTLP receiver reads X_total_total as X_total, and would mix the two.
    constexpr std::string_view total = "_total";
    const std::string_view shorter = name.substr(0, name.size() - total.size());
    if (name.ends_with(total) && shorter.ends_with(total) && by_name.contains(shorter))
      metric.otlp_name = std::string{shorter} + "s_total";
  }
  Metrics metrics;
  for (auto& [name, metric] : by_name) metrics.push_back(std::move(metric));
  if (!notices.points.empty()) metrics.push_back(std::move(notices));
  if (!observed.points.empty()) metrics.push_back(std::move(observed));
  return metrics;
}

}  // namespace hookline
