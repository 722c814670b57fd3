#include "kernel/closer.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <system_error>

namespace hookline {
namespace {

constexpr size_t max_workers = 64;
constexpr size_t max_gathered = 64;

// `kept` is sorted.
void close_all_but(const std::vector<int>& kept) {
  int first = 0;
  for (const int descriptor : kept) {
    if (descriptor > first) syscall(SYS_close_range, first, descriptor - 1, 0);
    first = descriptor + 1;
  }
  syscall(SYS_close_range, first, ~0U, 0);
}

}  // namespace

Closer::~Closer() {
  is_held_ = false;
  close_on_threads();
  {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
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

void Closer::close_in_child() {
  std::array<int, 2> ends{};
  if (gathered_.empty() || pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Fd childs_end{ends[0]};
  const Fd parents_end{ends[1]};
  std::vector<int> kept{childs_end.get()};
  for (const Fd& descriptor : gathered_) kept.push_back(descriptor.get());
  std::ranges::sort(kept);

  const pid_t child = fork();
  if (child > 0) gathered_.clear();
  if (child != 0) return;
  // The last to close a link is the one who waits, so the child lets the parent go first.
  close_all_but(kept);
  char nothing = 0;
  _exit(chdir("/") + static_cast<int>(read(childs_end.get(), &nothing, 1)));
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

void Closer::finish(Job job) {
  const Nanoseconds work_before = thread_cpu_time();
  job.descriptor.reset();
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
  return gathered_.size() + waiting_.size() + workers_.size() - idle_workers_;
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
