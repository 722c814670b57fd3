#include "outputs/otlp/log_exporter.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <random>

#include "base/gzip.h"
#include "base/text.h"
#include "outputs/otlp/common.h"
#include "outputs/otlp/http_client.h"
#include "outputs/otlp/verdict.h"

namespace hookline {

class OtlpLogExporter::Sender {
 public:
  Sender(OtlpSettings settings, Warn say)
      : settings_{std::move(settings)}, say_{std::move(say)}, client_{std::in_place, settings_} {}

  void run() {
    while (wait_for_records()) {
      const std::vector<LogRecord> batch = take_batch();
      std::uint64_t delivered = 0;
      try {
        delivered = send(batch);
      } catch (const std::exception& error) {
        complain({Verdict::Kind::refused, "no request", printable(error.what())});
      }
      const std::lock_guard lock{mutex_};
      totals_.delivered += delivered;
      totals_.dropped += batch.size() - delivered;
    }
    client_.reset();  // here, because closing a connection can block
  }

  void add(PauseRecords::Taken taken) {
    if (taken.records.empty() && taken.missed == 0) return;
    const std::lock_guard lock{mutex_};
    totals_.dropped += taken.missed;
    for (LogRecord& record : taken.records) {
      if (queue_.size() < settings_.max_queue) {
        queue_.push_back(std::move(record));
      } else {
        ++totals_.dropped;
      }
    }
    changed_.notify_one();
  }

  // Returns the time by which the last push must be over.
  Clock::time_point stop() {
    const std::lock_guard lock{mutex_};
    if (!last_deadline_) last_deadline_ = Clock::now() + last_push_time;
    stop_.give();
    changed_.notify_one();
    return *last_deadline_;
  }

  // stop() lets a transfer go on, since to repeat it could double its records. This ends it.
  void interrupt() const { time_up_.give(); }

  void abandon() {
    const std::lock_guard lock{say_mutex_};
    say_ = {};
  }

  [[nodiscard]] Totals totals() const {
    const std::lock_guard lock{mutex_};
    return totals_;
  }

 private:
  // A receiver that fails now and then must not fill the log.
  static constexpr Nanoseconds time_between_complaints = std::chrono::hours{1};

  // False when there is nothing more to do.
  bool wait_for_records() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return !queue_.empty() || last_deadline_; });
    changed_.wait_until(lock, not_before_, [this] { return last_deadline_.has_value(); });
    changed_.wait_until(lock, last_sent_ + settings_.interval,
                        [this] { return last_deadline_ || queue_.size() >= settings_.max_batch; });
    last_sent_ = Clock::now();
    return !queue_.empty() && (!last_deadline_ || Clock::now() < *last_deadline_);
  }

  std::vector<LogRecord> take_batch() {
    constexpr size_t framing = 64;
    const std::lock_guard lock{mutex_};
    std::vector<LogRecord> batch;
    for (size_t bytes = 0; !queue_.empty() && batch.size() < settings_.max_batch;
         queue_.pop_front()) {
      bytes += queue_.front().resource->size() + queue_.front().record.size() + framing;
      if (bytes > otlp::request_limit && !batch.empty()) break;
      batch.push_back(std::move(queue_.front()));
    }
    return batch;
  }

  [[nodiscard]] std::optional<Clock::time_point> last_deadline() const {
    const std::lock_guard lock{mutex_};
    return last_deadline_;
  }

  // Returns how many of the records the receiver has taken.
  std::uint64_t send(const std::vector<LogRecord>& batch) {
    std::string body = encode_logs(batch, settings_);
    if (settings_.gzip) body = gzip(body);
    const Clock::time_point deadline = Clock::now() + settings_.push_timeout;
    while (true) {
      const std::optional<Clock::time_point> last = last_deadline();
      const OtlpAnswer answer = client_->post(
          body, std::min(last.value_or(deadline), Clock::now() + settings_.request_timeout),
          time_up_.descriptor());
      if (answer.fault == OtlpAnswer::Fault::interrupted) return 0;
      const Verdict verdict = judge(answer, settings_);
      if (verdict.kind == Verdict::Kind::accepted || verdict.rejected != 0) {
        failures_in_a_row_ = 0;
        verdict.cause.empty() ? note_success() : complain(verdict);
        return batch.size() - std::min<std::uint64_t>(verdict.rejected, batch.size());
      }
      complain(verdict);
      const double jitter = std::uniform_real_distribution{}(random_);
      not_before_ = Clock::now() + retry_delay(++failures_in_a_row_, answer.retry_after, jitter);
      if (verdict.kind == Verdict::Kind::refused || last || not_before_ >= deadline) return 0;
      // The order to stop cuts this short, and one last try follows.
      static_cast<void>(stop_.sleep_until(not_before_));
    }
  }

  void complain(const Verdict& verdict) {
    const auto [said, is_new] = causes_said_.try_emplace(verdict.cause, Clock::now());
    if (!is_new && (!has_worked_ || Clock::now() - said->second < time_between_complaints)) return;
    said->second = Clock::now();
    if (verdict.kind == Verdict::Kind::accepted)
      return say(fmt::format("pushed to {}: {}", settings_.shown_url, verdict.text));
    has_worked_ = false;
    has_complained_ = true;
    say(
        fmt::format("cannot push log records of slow pauses to {}: {}; set "
                    "OTEL_LOGS_EXPORTER=none to send none",
                    settings_.shown_url, verdict.text));
  }

  void note_success() {
    has_worked_ = true;
    if (std::exchange(has_complained_, false))
      say(fmt::format("pushing to {} works now", settings_.shown_url));
  }

  void say(const std::string& text) {
    const std::lock_guard lock{say_mutex_};
    if (say_) say_(text);
  }

  const OtlpSettings settings_;
  std::mutex say_mutex_;
  Warn say_;
  std::optional<HttpClient> client_;
  StopOrder stop_;
  StopOrder time_up_;

  mutable std::mutex mutex_;  // for these four
  std::condition_variable changed_;
  std::deque<LogRecord> queue_;
  Totals totals_;
  std::optional<Clock::time_point> last_deadline_;

  Clock::time_point last_sent_{};
  Clock::time_point not_before_{};  // the backoff outlasts a batch
  unsigned failures_in_a_row_ = 0;
  std::minstd_rand random_{std::random_device{}()};
  std::map<std::string, Clock::time_point> causes_said_;
  bool has_complained_ = false;
  bool has_worked_ = false;  // since the last complaint
};

OtlpLogExporter::OtlpLogExporter(OtlpSettings settings, Warn say)
    : sender_{std::make_shared<Sender>(std::move(settings), std::move(say))},
      thread_{[sender = sender_] { sender->run(); }} {}

OtlpLogExporter::~OtlpLogExporter() {
  if (!thread_.finishes_by(sender_->stop())) sender_->interrupt();
  if (!thread_.finishes_by(Clock::now() + time_to_close)) sender_->abandon();
}

void OtlpLogExporter::add(PauseRecords::Taken taken) { sender_->add(std::move(taken)); }

void OtlpLogExporter::stop() { sender_->stop(); }

OtlpLogExporter::Totals OtlpLogExporter::totals() const { return sender_->totals(); }

}  // namespace hookline
