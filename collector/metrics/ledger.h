// The series that `serve` exports. It adds up what each process has gained since it was last seen,
// so no counter goes down: not when a worker of a group ends, nor when a series is past a cap.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "metrics/busiest_methods.h"
#include "metrics/identity.h"
#include "metrics/readers.h"
#include "metrics/samples.h"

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

  explicit Ledger(LedgerSettings settings) : settings_{std::move(settings)} {}

  void account(const Observation& seen, Clock::time_point now);

  // Call it when every process that is alive has been accounted for at `now`.
  void settle(Clock::time_point now);

  // rate() sees nothing of the value that a series first has. So a reader that asks for it gets a
  // zero from a series that is new since its last read, and the value the next time.
  Metrics read(const std::string& reader, bool zero_first, Clock::time_point now);

  // That reader has received what it last read.
  void confirm(const std::string& reader) { readers_.confirm(reader); }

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

  // The series that share their process labels.
  struct Group {
    std::shared_ptr<const Labels> labels;
    std::uint64_t process = 0;  // unless several share it
    WallClock::time_point since{};
    Clock::time_point shown_since{};
    Clock::time_point touched{};
    WallClock::time_point settled = since;  // a series that it lacked then was zero
    std::map<SeriesName, Series> series{};
    size_t size = 0;
    std::map<std::string, Held> notices{};       // by code
    std::map<std::string, Observed> observed{};  // by event
    BusiestMethods methods{};
  };

  struct Account {
    std::map<SeriesName, Reading> highest;
    MethodReadings highest_methods;
    Phase phase = Phase::running;
  };

  Group* group_for(const Observation& seen, Clock::time_point now);
  Group& overflow_group(Clock::time_point now);
  void credit(Group* group, const SeriesName& name, const Sample& gain, Clock::time_point now);
  void credit_methods(Group* group, const MethodReadings& gains, Clock::time_point now);
  void credit_from_reserve(Group* group, const SeriesName& name, const Sample& gain,
                           Clock::time_point now);
  MethodReading remove_method(Group& group, const Labels& labels);
  void note_observed(Group& group, const ProcessReport& report, Clock::time_point now);
  [[nodiscard]] size_t own_cap() const;
  [[nodiscard]] size_t overflow_cap() const;
  [[nodiscard]] size_t within_total(const Group& group, size_t cap) const;
  bool add_to(Group& group, const SeriesName& name, const Sample& gain, size_t cap,
              Clock::time_point now);
  [[nodiscard]] bool is_spent(Clock::time_point ended, Clock::time_point now) const;

  LedgerSettings settings_;
  std::map<std::pair<std::uint64_t, std::string>, Account> accounts_;  // by process and runtime

  // A process with a reused PID waits behind the last values of the one before it.
  std::map<Labels, std::list<Group>> groups_;
  Readers readers_;
  size_t series_ = 0;
  size_t ended_groups_ = 0;
};

}  // namespace hookline
