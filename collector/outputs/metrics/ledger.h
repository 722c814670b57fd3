// The series that `serve` exports. It adds up what each process has gained since it was last seen,
// so no counter goes down: not when a worker of a group ends, nor when a series is past a cap.
// Gauges are the exception: they hold only what the running processes have now.
#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "outputs/metrics/busiest_methods.h"
#include "outputs/metrics/group_gauges.h"
#include "outputs/metrics/identity.h"
#include "outputs/metrics/name_pool.h"
#include "outputs/metrics/readers.h"
#include "outputs/metrics/samples.h"

namespace hookline {

struct LedgerSettings {
  Identity identity{};
  Nanoseconds linger = std::chrono::minutes{5};
  size_t max_series = 500'000;
  size_t max_process_series = 5'000;
};

class Ledger {
 public:
  // Past this many, a process that begins and ends between two reads goes to the overflow series.
  static constexpr size_t max_ended = 1'000;

  // Overflow series, beyond the cap of a process and beyond that of all.
  static constexpr size_t max_overflow_series = 2'000;

  explicit Ledger(LedgerSettings settings);

  void account(const Observation& seen, Clock::time_point now);

  // Call it when every process that is alive has been accounted for at `now`.
  void settle(Clock::time_point now);

  // A scraper gets a new series at zero: readers.h says why, and for how long.
  Metrics read(const Reader& reader, Clock::time_point now);

  // What the pusher last read has been delivered.
  void confirm_push() { readers_[Reader::pusher].note_read(last_push_); }

  [[nodiscard]] size_t series() const { return series_; }
  [[nodiscard]] const LedgerSettings& settings() const { return settings_; }

 private:
  struct Series {
    Sample sample;
    Clock::time_point born;
    WallClock::time_point since;  // when it was last known to be zero
  };

  struct Held {
    Clock::time_point when;
    bool by_ended;
  };

  struct Observed {
    Clock::time_point when;
    double fraction;
  };

  // A method that has lost its place. Its series stay until the readers have their last values.
  struct Displaced {
    Labels labels;
    Clock::time_point when;
  };

  // The notices of one process that have been counted as losses.
  struct Missed {
    std::set<std::string> reasons;
    Clock::time_point touched;
  };

  // The series that share their process labels.
  struct Group {
    std::shared_ptr<const Labels> labels;
    std::uint64_t process = 0;  // unless several share it
    WallClock::time_point since{};
    Clock::time_point newest_birth{};
    Clock::time_point touched{};
    WallClock::time_point settled = since;  // a series that it lacked then was zero
    std::map<SharedName, Series, ByName> series{};
    GroupGauges gauges{};
    size_t size = 0;                             // of both
    std::map<std::string, Held> notices{};       // by code
    std::map<std::string, Observed> observed{};  // by event
    BusiestMethods methods{};
    std::vector<Displaced> displaced{};
  };

  struct Account {
    std::map<SeriesName, Reading> highest;
    std::map<SeriesName, double> shortfalls;  // of the sums that have fallen below their highest
    MethodReadings highest_methods;
    Phase phase = Phase::running;

    // Returns what each series has gained.
    Samples advance_to(Samples now);
  };

  Group* group_for(const Observation& seen, bool of_command, Clock::time_point now);
  bool count_missed(const Observation& seen, Clock::time_point now);
  Group& overflow_group(Clock::time_point now);
  void credit(Group* group, const SeriesName& name, const Sample& gain, Clock::time_point now);
  void credit_methods(Group* group, const MethodReadings& gains, Clock::time_point now);
  void set_gauges(Group* group, const Observation& seen, Clock::time_point now);
  void credit_from_reserve(Group* group, const SeriesName& name, const Sample& gain,
                           Clock::time_point now);
  void remove_displaced(Group& group, Clock::time_point now);
  MethodReading remove_method(Group& group, const Labels& labels);
  void note_observed(Group& group, const ProcessReport& report, Clock::time_point now);
  [[nodiscard]] size_t own_cap() const;
  [[nodiscard]] size_t overflow_cap() const;
  [[nodiscard]] size_t within_total(const Group& group, size_t cap) const;
  bool add_to(Group& group, const SeriesName& name, const Sample& gain, size_t cap,
              Clock::time_point now);
  [[nodiscard]] bool is_awaited(Clock::time_point born, Clock::time_point ended,
                                Clock::time_point now) const;
  [[nodiscard]] bool has_lingered(Clock::time_point ended, Clock::time_point now) const;
  void remove_spent(std::list<Group>& queue, Clock::time_point now);

  LedgerSettings settings_;
  NamePool names_;
  std::map<std::pair<std::uint64_t, std::string>, Account> accounts_;  // by process and runtime

  // A process with a reused PID waits behind the last values of the one before it.
  std::map<Labels, std::list<Group>> groups_;
  std::map<std::uint64_t, Missed> missed_;  // by process
  std::array<Readers, 3> readers_;          // by Reader::Kind
  Clock::time_point last_push_;
  size_t series_ = 0;
  size_t ended_groups_ = 0;
};

}  // namespace hookline
