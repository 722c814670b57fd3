// Counts the seccomp filters of a process's threads, from which follows whether they may call the
// kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace hookline {

// One reading of a process's threads. It reads each at most once, and only when it must.
class ThreadFilters {
 public:
  // As the number of filters of a thread in strict mode, or of one that cannot be read.
  static constexpr unsigned unknown = UINT32_MAX;

  explicit ThreadFilters(int pid) : pid_{pid} {}

  // By the collector's number for the thread. One that has ended has none.
  [[nodiscard]] unsigned of_thread(int thread) const { return read(thread).filters; }

  // By the number that the thread has in its own PID namespace. If there is no such thread, it is
  // the most that any has.
  unsigned of_asker(int own_number);

  // The collector's number for such a thread, or the same number if it has ended.
  int number_of(int own_number);

  unsigned most();
  [[nodiscard]] bool has_one_thread() const;

 private:
  struct Thread {
    int number = 0;
    int own_number = 0;
    unsigned filters = 0;
  };

  [[nodiscard]] Thread read(int thread) const;
  const std::vector<Thread>& all();
  std::optional<Thread> find(int own_number);

  int pid_;
  std::optional<std::vector<Thread>> all_;
};

}  // namespace hookline
