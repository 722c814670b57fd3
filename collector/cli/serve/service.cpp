#include "cli/serve/service.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "model/filter.h"
#include "outputs/metrics/missed.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

// Without readers, ended processes must still go.
constexpr Nanoseconds longest_without_refresh = 30s;
// An observation holds a process's latest 1,000 slow pauses, and those take at least 20 s.
constexpr Nanoseconds longest_without_pauses = 15s;
constexpr Nanoseconds readers_patience = 5s;
constexpr Nanoseconds own_patience = 24h;
constexpr Nanoseconds stuck_after = 30s;
constexpr Nanoseconds log_memory = 24h;

}  // namespace

Service::Service(const SessionSettings& settings, LedgerSettings ledger, Log log,
                 PausePusher* pause_pusher)
    : settings_{settings},
      log_{std::move(log)},
      pause_pusher_{pause_pusher},
      ledger_{std::move(ledger)},
      wake_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
  if (!wake_) throw Error{"cannot open an eventfd: {}", reason(errno)};
}

void Service::start() {
  Session& session = session_.emplace(
      settings_, SessionHooks{[this](Observation seen) { account(std::move(seen), Clock::now()); },
                              [this](Nanoseconds delay) {
                                counts_.attach_delays.add({0, histogram_of(delay)});
                                if (delay > late_attach_limit) ++counts_.slow_attaches;
                              }});
  session.start();
  session.enter_scope();
  for (const Notice& notice : session.general_notices())
    log_(fmt::format("{}: {}", notice.code.name(), notice.text));
  last_turn_ = log_since_ = Clock::now();
  refresh();
  is_ready_ = true;
}

void Service::run(Signals& signals) {
  Session& session = session_.value();
  std::vector<int> descriptors;
  for (Clock::time_point deadline;; signals.wait(descriptors, deadline)) {
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
    const Turn turn = take_turn(own_patience);
    if (!session.goes_on(signals)) break;
    session.catch_up();
    last_turn_ = Clock::now();
    if (Clock::now() - last_refresh_ > refresh_interval()) refresh();
    deadline = session.next_deadline();
    descriptors = session.descriptors();
    descriptors.push_back(wake_.get());
  }
  const Turn turn = take_turn(own_patience);
  session.finish();
  is_finished_ = true;
  if (session.leave(Leave::if_too_slow)) log_(slow_links_message);
}

Service::Turn Service::take_turn(Nanoseconds patience) {
  const Turn place{queue_, patience};
  Turn turn{state_, place ? patience : 0ns};
  if (!turn) throw Error{"the collector is busy, or stuck on a process's file system; try again"};
  return turn;
}

void Service::account(Observation seen, Clock::time_point now) {
  if (is_container_plumbing(seen)) return;
  keep_methods(seen.report, settings_.selection.filters);
  Session& session = session_.value();
  if (pause_pusher_ != nullptr) pause_pusher_->take(seen, session.started());
  // A series should have its final labels from the start. The counts are totals, so none is lost.
  if (seen.phase != Phase::running ||
      !session.tracker().services().is_about_to_be_named(seen.report.pid))
    ledger_.account(seen, now);
  for (const Notice& notice : seen.notices) {
    // Nearly every process that starts has a late attach.
    if (notice.pid == 0 || notice.code == Code::late_attach) continue;
    // What the kernel lacks is the same for every process.
    if (logged_.add({notice.code == Code::kernel_limit ? 0 : notice.pid, notice.code, notice.text}))
      log_(fmt::format("process {} ({}): {}: {}", notice.pid, seen.report.command,
                       notice.code.name(), notice.text));
  }
}

// Returns the time that the ledger now stands at.
Clock::time_point Service::refresh() {
  if (is_finished_) return Clock::now();
  if (Clock::now() - log_since_ > log_memory) {
    logged_ = Notices{max_logged_of_one_code};
    log_since_ = Clock::now();
  }
  const Nanoseconds work_before = thread_cpu_time();
  // After the ended ones, which the session hands over first.
  std::optional<Clock::time_point> now;
  session_.value().observe([&](Observation seen) {
    if (!now) now = Clock::now();
    account(std::move(seen), *now);
  });
  last_refresh_ = now.value_or(Clock::now());
  ledger_.settle(last_refresh_);
  refresh_cost_ = thread_cpu_time() - work_before;
  return last_refresh_;
}

// Slow pauses are heard of only by observing every process. With many processes that is done less
// often, so that it takes no more than 0.5% of a core.
Nanoseconds Service::refresh_interval() const {
  if (pause_pusher_ == nullptr) return longest_without_refresh;
  return std::min(std::max(pause_pusher_->delay(), 200 * refresh_cost_), longest_without_pauses);
}

Metrics Service::read(const Reader& reader) {
  if (!is_ready_) throw Error{"the collector is still attaching; try again"};
  const Turn turn = take_turn(readers_patience);
  Metrics metrics = ledger_.read(reader, refresh());
  if (exporter_ != nullptr) counts_.pushes = exporter_->totals();
  if (pause_pusher_ != nullptr) counts_.log_records = pause_pusher_->exporter().totals();
  add_own_metrics(metrics, session_.value(), ledger_, counts_);
  eventfd_write(wake_.get(), 1);  // the events that it took in may call for a scan
  return metrics;
}

void Service::confirm_push() {
  const Turn turn = take_turn(own_patience);
  ledger_.confirm_push();
}

void Service::count_pushes_of(const OtlpExporter* exporter) {
  const Turn turn = take_turn(own_patience);
  exporter_ = exporter;
}

bool Service::is_stuck() const {
  return is_ready_ && Clock::now() - last_turn_.load() > stuck_after;
}

}  // namespace hookline
