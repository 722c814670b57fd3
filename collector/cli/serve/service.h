// A session and its ledger. One thread runs it, and others read its metrics between its turns.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "base/signals.h"
#include "cli/serve/own_metrics.h"
#include "cli/serve/pause_pusher.h"
#include "model/notices.h"

namespace hookline {

class Service {
 public:
  using Log = std::function<void(const std::string&)>;

  // The settings must outlive it, and so must the pusher of pauses, which may be null.
  Service(const SessionSettings& settings, LedgerSettings ledger, Log log,
          PausePusher* pause_pusher);

  // Attaches to what is in the scope. Throws Error.
  void start();

  // Returns on a signal, with the last counts in the ledger.
  void run(Signals& signals);

  // These are for any thread. `read` throws Error if it cannot get a turn.
  Metrics read(const Reader& reader);
  void confirm_push();
  void count_pushes_of(const OtlpExporter* exporter);
  [[nodiscard]] bool is_ready() const { return is_ready_; }
  [[nodiscard]] bool is_stuck() const;

 private:
  using Turn = std::unique_lock<std::timed_mutex>;

  Turn take_turn(Nanoseconds patience);
  void account(Observation seen, Clock::time_point now);
  Clock::time_point refresh();
  [[nodiscard]] Nanoseconds refresh_interval() const;

  const SessionSettings& settings_;
  Log log_;
  PausePusher* pause_pusher_;
  Ledger ledger_;
  OwnCounts counts_;
  static constexpr size_t max_logged_of_one_code = 100;
  Notices logged_{max_logged_of_one_code};
  Clock::time_point log_since_;
  Clock::time_point last_refresh_;
  Nanoseconds refresh_cost_{};
  std::optional<Session> session_;
  const OtlpExporter* exporter_ = nullptr;
  bool is_finished_ = false;

  Fd wake_;
  std::timed_mutex queue_;  // held by whoever is next, so that a busy loop cannot push in
  std::timed_mutex state_;
  std::atomic<bool> is_ready_ = false;
  std::atomic<Clock::time_point> last_turn_;
};

}  // namespace hookline
