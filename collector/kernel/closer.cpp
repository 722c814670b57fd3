#include "kernel/closer.h"

#include <system_error>

namespace hookline {
namespace {

constexpr size_t max_workers = 64;

}  // namespace

Closer::~Closer() {
  {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Closer::close(std::vector<Fd> descriptors) {
  const std::scoped_lock lock{mutex_};
  for (Fd& descriptor : descriptors) waiting_.push_back(std::move(descriptor));
  try {
    for (; idle_workers_ < waiting_.size() && workers_.size() < max_workers; ++idle_workers_) {
      workers_.emplace_back([this] { work(); });
    }
  } catch (const std::system_error&) {
    if (workers_.empty()) waiting_.clear();  // no thread to be had, so this one waits
  }
  changed_.notify_all();
}

void Closer::work() {
  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    Fd descriptor = std::move(waiting_.front());
    waiting_.pop_front();
    --idle_workers_;
    lock.unlock();
    descriptor.reset();
    lock.lock();
    ++idle_workers_;
  }
}

}  // namespace hookline
