#include "outputs/otlp/exporter.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <random>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/gzip.h"
#include "base/text.h"
#include "outputs/otlp/encoder.h"
#include "outputs/otlp/http_client.h"
#include "outputs/otlp/verdict.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using Kind = Verdict::Kind;

constexpr std::chrono::milliseconds first_push_delay = 1s;
constexpr auto time_after_collecting = 250ms;

// The counters and histograms that were born after that time and have counted something, at zero.
Metrics zeros_of_new_series(const Metrics& metrics, Clock::time_point since) {
  Metrics zeros;
  for (const Metric& metric : metrics) {
    if (metric.can_fall()) continue;
    Metric& copy = zeros.emplace_back(metric.without_points());
    for (const Point& point : metric.points) {
      if (point.born > since && (point.value != 0 || point.histogram.count() != 0))
        copy.points.push_back({point.process, point.labels, point.since});
    }
  }
  return zeros;
}

}  // namespace

class OtlpExporter::Pusher {
 public:
  Pusher(OtlpSettings settings, Hooks hooks)
      : settings_{std::move(settings)},
        hooks_{std::move(hooks)},
        client_{std::in_place, settings_} {}

  void run() {
    auto due = Clock::now() + std::min(settings_.interval, first_push_delay);
    while (stop_.sleep_until(std::max(due, not_before_))) {
      due = Clock::now() + settings_.interval;
      push();
    }
    is_last_ = true;
    push();
    client_.reset();  // here, because closing a connection can block
  }

  void stop() {
    stopped_at_ = Clock::now();
    stop_.give();
  }

  // A slow `collect` moves it, or a large collector could never make its last push.
  [[nodiscard]] Clock::time_point last_deadline() const {
    return std::max(stopped_at_.load() + last_push_time,
                    collected_at_.load() + time_after_collecting);
  }

  // Waits for a hook that is running. Once it returns true, no other is called.
  bool abandon_if_overdue() {
    const std::lock_guard lock{hooks_mutex_};
    if (Clock::now() < last_deadline() + time_to_close) return false;
    hooks_ = {};
    return true;
  }

  [[nodiscard]] Totals totals() const { return {delivered_, failed_}; }

 private:
  Metrics collect() {
    const std::lock_guard lock{hooks_mutex_};
    Metrics metrics = hooks_.collect ? hooks_.collect() : Metrics{};
    collected_at_ = Clock::now();
    return metrics;
  }

  void confirm() {
    const std::lock_guard lock{hooks_mutex_};
    if (hooks_.delivered) hooks_.delivered();
  }

  void say(const std::string& text) {
    const std::lock_guard lock{hooks_mutex_};
    if (hooks_.say) hooks_.say(text);
  }

  void note(const Verdict& verdict) {
    if (verdict.kind == Kind::accepted) {
      if (!verdict.cause.empty() && !std::exchange(has_warned_, true)) {
        say(fmt::format("pushed to {}: {}", settings_.shown_url, verdict.text));
      }
      return;
    }
    ++failed_;
    if (is_last_) {
      say(fmt::format("cannot make the last push to {}: {}", settings_.shown_url, verdict.text));
    } else if (causes_said_.insert(verdict.cause).second) {
      say(fmt::format(
          "cannot push to {}: {}; {}", settings_.shown_url, verdict.text,
          verdict.kind == Kind::retry ? "retrying" : "trying again at the next interval"));
    }
  }

  // Kind::retry means that the time is up, or that it was interrupted.
  Kind send(std::string body, Clock::time_point deadline) {
    if (settings_.gzip) body = gzip(body);
    while (true) {
      const OtlpAnswer answer =
          client_->post(body, std::min(deadline, Clock::now() + settings_.request_timeout),
                        is_last_ ? -1 : stop_.descriptor());
      if (answer.fault == OtlpAnswer::Fault::interrupted) return Kind::retry;
      const Verdict verdict = judge(answer, settings_);
      note(verdict);
      if (verdict.kind != Kind::retry) {
        failures_in_a_row_ = 0;
        return verdict.kind;
      }
      const double jitter = std::uniform_real_distribution{}(random_);
      not_before_ = Clock::now() + retry_delay(++failures_in_a_row_, answer.retry_after, jitter);
      if (is_last_ || not_before_ >= deadline || !stop_.sleep_until(not_before_))
        return Kind::retry;
    }
  }

  // Some receivers, Prometheus among them, ignore a point's start time, and so would not count the
  // value that a series begins with. A new series is therefore first sent at zero, as of just after
  // the push before. Its value follows only once that has been answered, so the two never swap.
  void send_all(Metrics metrics, Clock::time_point deadline) {
    const WallClock::time_point now = WallClock::now();
    OtlpEncoder zeros{zeros_of_new_series(metrics, introduced_until_), settings_,
                      std::min(last_values_at_ + 1ms, now - 1ms)};
    // The last push has no time for another round trip. Two requests joined end to end are one.
    std::string lead_in = is_last_ ? zeros.next().value_or("") : "";
    while (auto body = is_last_ ? std::nullopt : zeros.next()) {
      if (send(std::move(*body), deadline) == Kind::retry) return;
    }
    for (const Metric& metric : metrics) {
      for (const Point& point : metric.points)
        introduced_until_ = std::max(introduced_until_, point.born);
    }
    last_values_at_ = now;

    OtlpEncoder encoder{std::move(metrics), settings_, now};
    size_t requests = 0;
    bool is_whole = true;
    while (auto body = encoder.next()) {
      const Kind kind = send(std::move(body->insert(0, std::exchange(lead_in, ""))), deadline);
      if (kind == Kind::retry) return;
      // The receiver may object to the points of one request only.
      if (kind == Kind::refused) is_whole = false;
      ++requests;
    }
    if (!is_whole) return;
    confirm();
    if (requests == 0) return;
    if (!causes_said_.empty()) say(fmt::format("pushing to {} works now", settings_.shown_url));
    causes_said_.clear();
    ++delivered_;
  }

  void push() {
    try {
      Metrics metrics = collect();
      send_all(std::move(metrics),
               is_last_ ? last_deadline() : Clock::now() + settings_.push_timeout);
    } catch (const std::exception& error) {
      note({Kind::refused, "no metrics", printable(error.what())});
    }
  }

  const OtlpSettings settings_;
  std::mutex hooks_mutex_;
  Hooks hooks_;
  std::optional<HttpClient> client_;
  StopOrder stop_;
  std::atomic<Clock::time_point> stopped_at_{};
  std::atomic<Clock::time_point> collected_at_{};
  std::atomic<std::uint64_t> delivered_{0};
  std::atomic<std::uint64_t> failed_{0};

  Clock::time_point introduced_until_{};  // series that were born by then have been sent at zero
  WallClock::time_point last_values_at_ = WallClock::now();
  bool is_last_ = false;
  // The backoff outlasts a push, or a short interval would defeat it.
  Clock::time_point not_before_{};
  unsigned failures_in_a_row_ = 0;
  std::minstd_rand random_{std::random_device{}()};
  std::set<std::string> causes_said_;  // since the last push that was delivered
  bool has_warned_ = false;
};

OtlpExporter::OtlpExporter(OtlpSettings settings, Hooks hooks)
    : pusher_{std::make_shared<Pusher>(std::move(settings), std::move(hooks))},
      thread_{[pusher = pusher_] { pusher->run(); }} {}

OtlpExporter::~OtlpExporter() {
  pusher_->stop();
  while (!thread_.finishes_by(pusher_->last_deadline() + time_to_close)) {
    if (pusher_->abandon_if_overdue()) return;
  }
}

OtlpExporter::Totals OtlpExporter::totals() const { return pusher_->totals(); }

}  // namespace hookline
