#include "kernel/closer.h"

#include <algorithm>
#include <system_error>

#include "kernel/shield.h"
#include "kernel/watchdog.h"

namespace hookline {
namespace {

constexpr size_t max_workers = 64;
constexpr size_t max_gathered = 64;

}  // namespace

Closer::~Closer() {
  is_held_ = false;
  std::vector<Fd> last = std::exchange(last_, {});
  close_gathered_and_wait();
  gathered_ = std::move(last);
  close_gathered_and_wait();
}

void Closer::close_gathered_and_wait() {
  close_on_threads();
  {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : std::exchange(workers_, {})) worker.join();
  stopping_ = false;
  idle_workers_ = 0;
}

void Closer::close_last_too() { add(std::exchange(last_, {})); }

void Closer::add_last(std::vector<Fd> descriptors) {
  std::ranges::move(descriptors, std::back_inserter(last_));
}

void Closer::add(std::vector<Fd> descriptors) {
  std::ranges::move(descriptors, std::back_inserter(gathered_));
  if (gathered_.size() > max_gathered) close_on_threads();
}

void Closer::hold() {
  is_held_ = true;
  const std::scoped_lock lock{mutex_};
  for (Job& job : waiting_) gathered_.push_back(std::move(job.descriptor));
  waiting_.clear();
}

void Closer::leave_to_watchdog() {
  watchdog_->take_over(std::exchange(gathered_, {}));
  watchdog_->take_over(std::exchange(last_, {}));
}

void Closer::close_on_threads() {
  if (gathered_.empty() || is_held_) return;
  const std::scoped_lock lock{mutex_};
  for (Fd& descriptor : gathered_) waiting_.push_back({std::move(descriptor)});
  gathered_.clear();
  start_workers();
}

std::shared_ptr<const Closing> Closer::close_first(std::vector<Fd> descriptors) {
  auto closing = std::make_shared<Closing>();
  closing->open_ = descriptors.size();
  const std::scoped_lock lock{mutex_};
  for (Fd& descriptor : descriptors) waiting_.push_front({std::move(descriptor), closing});
  start_workers();
  return closing;
}

void Closer::finish(Job job) const {
  if (watchdog_ != nullptr) watchdog_->release(job.descriptor);
  const Nanoseconds work_before = thread_cpu_time();
  close_shielded(job.descriptor);
  if (!job.closing) return;
  job.closing->work_ns_ += (thread_cpu_time() - work_before).count();
  job.closing->last_end_ = Clock::now();
  --job.closing->open_;
}

// The caller holds the mutex.
void Closer::start_workers() {
  try {
    for (; idle_workers_ < waiting_.size() && workers_.size() < max_workers; ++idle_workers_) {
      workers_.emplace_back([this] { work(); });
    }
  } catch (const std::system_error&) {
    // With no thread to be had, this one waits.
    for (; workers_.empty() && !waiting_.empty(); waiting_.pop_front())
      finish(std::move(waiting_.front()));
  }
  changed_.notify_all();
}

size_t Closer::backlog() {
  const std::scoped_lock lock{mutex_};
  return gathered_.size() + last_.size() + waiting_.size() + workers_.size() - idle_workers_;
}

void Closer::work() {
  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    Job job = std::move(waiting_.front());
    waiting_.pop_front();
    --idle_workers_;
    lock.unlock();
    finish(std::move(job));
    lock.lock();
    ++idle_workers_;
  }
}

}  // namespace hookline
